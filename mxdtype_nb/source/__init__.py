"""The user's code as text and syntax trees: find an expression, follow a name, make an edit."""
