"""Regular expressions in schemas: which features one uses, and how to match it here."""

import re
import warnings
from functools import lru_cache
from typing import Literal, TypeAlias

Feature: TypeAlias = Literal["lookaround", "backreference", "word boundary", "large range"]

# Anthropic refuses large `{n,m}` ranges but gives no limit; 255 is a conservative guess.
_LARGE_RANGE = 255

# Classes and escapes are tokens of their own, so that `[(?=]` and `\\b` are not features.
_TOKEN = re.compile(
    r"""(?P<set>\[(?:\\.|[^\]\\])*\])
      | (?P<lookaround>\(\?<?[=!])
      | (?P<backreference>\\[1-9]|\\k<\w+>|\(\?P=)
      | (?P<boundary>\\[bB])
      | (?P<range>\{\d+(?:,\d*)?\})
      | (?P<named>\(\?<)
      | \\.""",
    re.VERBOSE | re.DOTALL,
)


@lru_cache(maxsize=1024)
def features(pattern: str) -> frozenset[Feature]:
    """The features of `pattern` that some dialect refuses."""
    found: set[Feature] = set()
    for token in _TOKEN.finditer(pattern):
        match token.lastgroup:
            case "lookaround":
                found.add("lookaround")
            case "backreference":
                found.add("backreference")
            case "boundary":
                found.add("word boundary")
            case "range" if any(float(n) > _LARGE_RANGE for n in re.findall(r"\d+", token[0])):
                found.add("large range")
    return frozenset(found)


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> re.Pattern[str] | None:
    """Compile an ECMAScript pattern with Python's `re`, or return `None` if that fails."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(_TOKEN.sub(_in_python, pattern))
    except (re.error, OverflowError, RecursionError, ValueError):
        return None


def _in_python(token: re.Match[str]) -> str:
    if token.lastgroup == "named":
        return "(?P<"
    if token[0].startswith("\\k<"):
        return f"(?P={token[0][3:-1]})"
    return r"[\s\S]" if token[0] == "[^]" else token[0]
