"""A Jupyter debugger for Apache MXNet dtype errors."""
