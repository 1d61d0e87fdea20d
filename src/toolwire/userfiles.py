"""Reading files as people save them: any Unicode encoding, and JSON with comments."""

import json
import re
from pathlib import Path

from toolwire.errors import ConfigurationError

# A string is matched only so that nothing inside one is taken for a comment or a trailing comma.
_STRING = r'("(?:[^"\\\n]|\\.)*+")'
_COMMENT = re.compile(rf"{_STRING}|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


def decode_text(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a byte order mark, as `json.loads` does."""
    return data.decode(json.detect_encoding(data), errors)


def read_text(path: Path) -> str:
    """The text of a file of settings. The error does not name the file, so the caller must."""
    try:
        return decode_text(path.read_bytes())
    except OSError as error:
        raise ConfigurationError(f"cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise ConfigurationError(f"byte {error.start} is not text. Save it as UTF-8.") from None


def strip_comments(text: str) -> str:
    """Replace JSON's comments and trailing commas with spaces, so errors keep their positions."""
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda match: match[1] or re.sub(r"\S", " ", match[0]), text)
    return text
