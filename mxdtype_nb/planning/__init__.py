"""Find the layers of a model that must stay float32, by measuring copies of it."""
