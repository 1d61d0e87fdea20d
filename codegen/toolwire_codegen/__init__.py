"""Generates attrs models and async clients from OpenAPI documents."""
