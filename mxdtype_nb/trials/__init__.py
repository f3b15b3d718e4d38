"""Try the proposed edits in confined copies of the user's process, until one is good."""
