"""Iterators: `inference` guesses how an operation pages, and `plan` decides what to generate."""
