"""Reads request bodies and message lists that were written for another SDK."""
