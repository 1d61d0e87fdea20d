"""Deferred tools and namespaces: what a model is shown of them, on any protocol."""
