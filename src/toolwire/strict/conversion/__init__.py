"""Converts a JSON Schema for a provider's strict mode. `converter` describes the steps."""

from toolwire.strict.conversion.converter import Conversion, convert

__all__ = ["Conversion", "convert"]
