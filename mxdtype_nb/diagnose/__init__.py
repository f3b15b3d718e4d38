"""From a trace to a fault: which call, which operand, and where its dtype came from."""
