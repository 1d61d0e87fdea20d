"""The types of values: JSON Schema reduced to shapes, or rewritten for a tool."""
