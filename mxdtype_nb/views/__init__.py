"""Ways to show a Report: text, HTML, a DataFrame and the widget. They read only the records."""
