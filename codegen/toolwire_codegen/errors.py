"""What the generator has to tell: its one error, its notes, and text safe for a terminal."""

import attrs

from toolwire.errors import ToolwireError


class CodegenError(ToolwireError):
    """A document, an overlay, a setting or the output directory cannot be used."""


@attrs.frozen(order=True)
class Note:
    """Something that was skipped, or typed less exactly than the document has it."""

    pointer: str
    reason: str


def printable(text: object) -> str:
    """`text` with control characters escaped."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
