"""The generator's one error, and text made safe for a terminal."""

from toolwire.errors import ToolwireError


class CodegenError(ToolwireError):
    """A document, an overlay, a setting or the output directory cannot be used."""


def printable(text: object) -> str:
    """`text` with control characters escaped."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
