"""From a fault to ranked, replayed edits. Each kind of fix is one module; `planning` lists them."""
