"""Compare two documents, for `diff` and `drift`."""
