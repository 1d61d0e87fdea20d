"""JSON as editors allow it, with comments and trailing commas."""

import re

# A string is matched only so that nothing inside one is taken for a comment or a last comma.
_STRING = r'("(?:[^"\\\n]|\\.)*+")'
_COMMENT = re.compile(rf"{_STRING}|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


def to_json(text: str) -> str:
    """The text with blanks for those, which keep the lines and columns of later errors right."""
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda match: match[1] or re.sub(r"\S", " ", match[0]), text)
    return text
