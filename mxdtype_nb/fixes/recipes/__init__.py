"""The fixes that are none of the four edits, and so write their own text."""
