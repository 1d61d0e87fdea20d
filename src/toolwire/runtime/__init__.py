"""What the SDK and generated clients share: codec, SSE, HTTP, retries and auth."""

from toolwire.runtime.codec import structure, structurer, unstructure
from toolwire.runtime.files import File
from toolwire.runtime.model import UNSET, Unknown, Unset, WireModel

__all__ = [
    "UNSET",
    "File",
    "Unknown",
    "Unset",
    "WireModel",
    "structure",
    "structurer",
    "unstructure",
]
