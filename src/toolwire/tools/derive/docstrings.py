"""Descriptions from docstrings in the Google, NumPy and Sphinx styles."""

import inspect
import re
from typing import NamedTuple

_FURTHER = "Keyword Args|Keyword Arguments|Other Parameters"
_INPUTS = f"Args|Arguments|Parameters|Params|Attributes|{_FURTHER}"
_HEADINGS = f"(?:{_INPUTS}|Returns?|Yields|Raises)"
_INDENTED = r"(?:\n+[ \t]+.*)"
_FIELD = r"[:@](?:param|parameter|arg|key|keyword|ivar|var|type|returns?|rtype|raises?)\b"

# Sections to remove from the description. Others, such as notes and examples, help the model.
_SECTIONS = re.compile(
    rf"^{_HEADINGS}:[ \t]*{_INDENTED}+"
    rf"|^{_HEADINGS}\n-{{3,}}$(?:\n(?!.+\n-{{3,}}$).*)*"
    rf"|^{_FIELD}.*{_INDENTED}*",
    re.MULTILINE,
)


class Docs(NamedTuple):
    """A docstring's overall description, and that of each parameter or attribute."""

    description: str | None
    fields: dict[str, str]


def read_docs(docstring: str | None) -> Docs:
    """Split a docstring. The parser is imported only for one that describes parameters."""
    text = inspect.cleandoc(docstring or "")
    if re.match(rf"{_HEADINGS}:\n\S", text):  # Dedenting flattens a section on the first line.
        text = text.replace("\n", "\n    ")
    fields: dict[str, str] = {}

    def take(section: re.Match[str]) -> str:
        if not re.match(rf"{_INPUTS}|[:@](?!type|return|rtype|raise)", section[0]):
            return ""
        fields.update(found := _fields(section[0]))
        return "" if found else section[0]  # Keep an unparsable section in the description.

    description = re.sub(r"\n{3,}", "\n\n", _SECTIONS.sub(take, text)).strip()
    return Docs(description or None, fields)


def _fields(section: str) -> dict[str, str]:
    import docstring_parser

    section = re.sub(f"^(?:{_FURTHER}):", "Args:", section)  # The parser lacks these headings.
    try:
        # The parser dedents all but the first line, so that one is left empty.
        parsed = docstring_parser.parse(f"\n{section}")
    except docstring_parser.ParseError:
        return {}
    return {
        name.strip(): param.description.strip()
        for param in parsed.params
        if param.description
        for name in param.arg_name.split(",")
    }
