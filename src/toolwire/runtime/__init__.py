"""What the SDK and generated clients share: codec, SSE, HTTP, retries and auth."""

from typing import TYPE_CHECKING

from toolwire.runtime.codec import structure, structurer, unstructure
from toolwire.runtime.files import File
from toolwire.runtime.model import UNSET, Unknown, Unset, WireModel

PACKAGE_FORMATS = (1, 2)
"""The formats of generated code that this runtime runs. A package checks for its own on import."""

if TYPE_CHECKING:
    from toolwire.runtime.openapi.oauth import OAuth2
else:

    def __getattr__(name):
        """Import `OAuth2` when it is used, since the SDK needs nothing from `openapi`."""
        if name != "OAuth2":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from toolwire.runtime.openapi.oauth import OAuth2

        return OAuth2


__all__ = [
    "UNSET",
    "File",
    "OAuth2",
    "Unknown",
    "Unset",
    "WireModel",
    "structure",
    "structurer",
    "unstructure",
]
