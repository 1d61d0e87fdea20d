"""Regular expressions in schemas: which features one uses, and how to match it here."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Literal, TypeAlias

from toolwire.strict.schema.engine import compile_schema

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
      | \\.""",
    re.VERBOSE | re.DOTALL,
)

# The tokens that `portable` may rewrite, and those that it must step over.
_SYNTAX = re.compile(
    r"""(?P<set>\[(?:\\.|[^\]\\])*\])
      | \(\?P=(?P<reference>\w+)\) | \(\?P<
      | \\[pPu]\{[^}]*\} | \\. | \.
      | \{(?:\d+,?\d*\}|,\d+\})?""",
    re.VERBOSE | re.DOTALL,
)
_DOT_ALL = re.compile(r"\(\?[a-z]*s[a-z]*\)")
_IN_SET = re.compile(r"(?P<shorthand>-?\\[wWdDsS]-?)|\\.", re.DOTALL)
_ESCAPED_PAIR = re.compile(r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
# What `\w` matches. Authors who write Python mean any script's letters. Under a large count that
# class is too big to compile, so the second choice admits everything past Latin-1's punctuation.
_WORD_CLASSES = (r"\p{L}\p{N}_", "0-9A-Za-z_\u00c0-\U0010ffff")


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
def portable(pattern: str) -> str | None:
    """`pattern` as the validation library reads it, or `None` if it cannot be compiled."""
    for word in _WORD_CLASSES:
        translated = _SYNTAX.sub(partial(_translate, word=word), _join_surrogates(pattern))
        with suppress(ValueError):
            compile_schema({"pattern": translated})
            return translated
    return None


@lru_cache(maxsize=1024)
def matcher(pattern: str) -> Callable[[str], bool] | None:
    """A function that searches a string for `pattern`, or `None` if it cannot be compiled."""
    translated = portable(pattern)
    return None if translated is None else compile_schema({"pattern": translated})


def _join_surrogates(pattern: str) -> str:
    """Write each escaped UTF-16 pair as its character, since the engine matches code points."""
    return _ESCAPED_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), pattern)


def _translate(token: re.Match[str], word: str) -> str:
    """Rewrite what JavaScript or Python accepts and the library does not."""
    text = token[0]
    if token.lastgroup == "set" and text != "[^]":
        return _IN_SET.sub(partial(_translate_in_set, word=word), text)
    if token["reference"]:
        return f"\\k<{token['reference']}>"
    spellings = {
        "[^]": r"[\s\S]",
        ".": r"[\s\S]" if _DOT_ALL.match(token.string) else ".",
        "{": r"\{",
        r"\Z": "$",
        "(?P<": "(?<",
        r"\w": f"[{word}]",
        r"\W": f"[^{word}]",
    }
    return "{0," + text[2:] if text.startswith("{,") else spellings.get(text, text)


def _translate_in_set(token: re.Match[str], word: str) -> str:
    if token.lastgroup == "shorthand":  # A hyphen beside one is a literal, not a range.
        return token[0].replace("-", r"\-").replace(r"\w", word)
    return token[0]
