"""The cell that lets a live session go on from its fault, and runs no finished statement again."""
