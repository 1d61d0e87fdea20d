"""Derives JSON Schemas from Python types and function signatures."""
