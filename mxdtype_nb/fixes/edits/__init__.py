"""The four edits. Each owns its text, its title and its cost, and needs no trace for them."""
