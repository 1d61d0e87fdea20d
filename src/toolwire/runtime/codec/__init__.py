"""Converts parsed JSON to generated models (`reading`) and back (`writing`)."""

from toolwire.runtime.codec.reading import structure, structurer
from toolwire.runtime.codec.writing import unstructure

__all__ = ["structure", "structurer", "unstructure"]
