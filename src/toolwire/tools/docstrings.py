"""Descriptions from docstrings in the Google, NumPy and Sphinx styles."""

import inspect
import re
from typing import NamedTuple

# A Google heading, a NumPy underline, or a Sphinx or Epydoc field.
_SECTION = re.compile(r"^\s*(?:[A-Z][A-Za-z ]*:\s*$|-{3,}\s*$|[:@]\w[^:\n]*:)", re.MULTILINE)


class Docs(NamedTuple):
    """What a docstring says about the whole, and about each parameter or attribute."""

    description: str | None
    fields: dict[str, str]


def read_docs(docstring: str | None) -> Docs:
    """Split a docstring. The parser is imported only for one that has sections."""
    text = inspect.cleandoc(docstring or "").strip()
    if not _SECTION.search(text):
        return Docs(text or None, {})
    import docstring_parser

    try:
        # The leading line break keeps the parser's own dedenting from eating a first section.
        parsed = docstring_parser.parse(f"\n{text}")
    except docstring_parser.ParseError:
        return Docs(text, {})
    fields = {
        name.strip(): param.description.strip()
        for param in parsed.params
        if param.description
        for name in param.arg_name.split(",")
    }
    return Docs((parsed.description or "").strip() or None, fields)
