"""From a fault to proposals: finders say where an edit could go, and `drafting` asks them all."""
