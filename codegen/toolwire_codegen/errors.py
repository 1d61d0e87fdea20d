"""The generator's error and warning types, and escaping for terminal output."""

import attrs

from toolwire.errors import ToolwireError


class CodegenError(ToolwireError):
    """A document, an overlay, a setting or the output directory cannot be used."""


class DanglingReferenceError(CodegenError):
    """A `$ref` points to nothing."""


@attrs.frozen(order=True)
class Note:
    """A warning that part of the document was skipped or given a less precise type.

    It is a `fault` if the document is wrong, rather than beyond what the generator can express.
    """

    pointer: str
    reason: str
    fault: bool = False


def printable(text: object) -> str:
    """`text` with control characters escaped."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
