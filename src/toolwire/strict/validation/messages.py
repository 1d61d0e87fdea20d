"""Words what is wrong with a value, briefly enough to send to a model."""

import reprlib
from typing import Any

MAX_MESSAGE = 400
_MAX_QUOTED = 80

# Each keyword that looks at a value as a whole, and what to say after a value that fails it.
COMPLAINTS = {
    "enum": "is not one of {}",
    "const": "is not the expected {}",
    "type": "is not of type {}",
    "minimum": "is less than the minimum of {}",
    "maximum": "is greater than the maximum of {}",
    "exclusiveMinimum": "is less than or equal to the minimum of {}",
    "exclusiveMaximum": "is greater than or equal to the maximum of {}",
    "multipleOf": "is not a multiple of {}",
    "pattern": "does not match {}",
    "minLength": "is too short: the minimum length is {}",
    "maxLength": "is too long: the maximum length is {}",
    "minItems": "is too short: the minimum number of items is {}",
    "maxItems": "is too long: the maximum number of items is {}",
    "minProperties": "has too few properties: the minimum is {}",
    "maxProperties": "has too many properties: the maximum is {}",
    "uniqueItems": "has non-unique elements",
}

# Unlike `repr`, this takes no longer for a huge value than for a small one.
_brief = reprlib.Repr()
_brief.maxlevel = 3
_brief.maxstring = _brief.maxother = _MAX_QUOTED


def complaint(keyword: str, expected: Any, value: Any) -> str:
    """The message for a value that fails one of `COMPLAINTS`."""
    listed = keyword == "type" and isinstance(expected, list)
    wanted = " or ".join(map(repr, expected)) if listed else repr(expected)
    return f"{quote(value)} {COMPLAINTS[keyword].format(wanted)}"


def quote(value: Any) -> str:
    """The start of a value, so that it does not crowd out the reason."""
    return shorten(_brief.repr(value), _MAX_QUOTED)


def shorten(text: str, length: int) -> str:
    """`text`, cut to at most `length` characters."""
    return text if len(text) <= length else f"{text[: length - 3]}..."
