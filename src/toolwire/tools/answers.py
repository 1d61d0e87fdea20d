"""Finds the answer in a model's text, which may also hold thinking, remarks and code fences."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from toolwire.errors import DecodeError
from toolwire.runtime import jsonio

# Both patterns need a line's start or end, so they do not match inside a JSON string.
_THINKING = re.compile(
    r"^[ \t]*(?:<(think|thinking)>.*?(?:</\1>|\Z)[ \t]*)+"
    r"|^[ \t]*\[THINK\].*?(?:\[/THINK\]|\Z)[ \t]*",  # Mistral's models.
    re.M | re.S,
)
# Some chat templates put the opening tag in the prompt, so the reply has only the closing one.
_OPENED_IN_PROMPT = re.compile(r'\A.*?</think(?:ing)?>(?=[ \t\r]*(?:$|\{"|```))', re.M | re.S)

_OPENING_FENCE = re.compile(r"(`{3,}|~{3,})[ \t]*([A-Za-z][\w+-]*)?\s*")
_NEXT_CHARACTER = re.compile(r"\s*(.?)")
_DECODER = json.JSONDecoder()


def without_thinking(text: str) -> str:
    """`text` without `<think>` blocks, which a server with no reasoning parser leaves in it.

    A block that is never closed runs to the end.
    """
    if "think" not in text and "[THINK]" not in text:
        return text
    rest = _OPENED_IN_PROMPT.sub("", _THINKING.sub("", text))
    return text if len(rest) == len(text) else rest.strip()


def find_json(texts: list[str]) -> tuple[Any, str]:
    """The JSON value that a reply's text parts give as their answer, and its own text.

    Raises:
        ValueError: There is none, or more than one.
    """
    whole = "".join(texts)
    try:
        return jsonio.loads(whole), whole
    except DecodeError:
        answer = without_thinking(whole).strip()
    # Earlier parts are commentary, such as that before a hosted tool's call.
    last = next(filter(None, map(str.strip, reversed(texts))), "")
    last = last if answer.endswith(last) else answer
    for text in (last, answer):
        candidates = [*islice(_candidates(text), 2)]
        if len(candidates) > 1:
            raise ValueError("It has more than one JSON value. Give only the answer.")
        if candidates:
            return jsonio.loads(candidates[0]), candidates[0]
    return jsonio.loads(last), last


def _candidates(text: str) -> Iterator[str]:
    """The JSON in each fence, and any that begins the text or follows a fence."""
    position = 0
    while position < len(text):
        start = _NEXT_CHARACTER.match(text, position).start(1)  # type: ignore[union-attr]
        fence = _OPENING_FENCE.search(text, start)
        end = _end_of_json(text, start) if text.startswith("{", start) else None
        # Outside a fence, a value counts if it is all that is there, or a rival to a fenced one.
        if end and (position or end == len(text) or _OPENING_FENCE.search(text, end)):
            yield text[start:end]
            position = end
        elif fence:
            candidate, position = _read_fence(text, fence)
            if candidate is not None:
                yield candidate
        else:
            return


def _read_fence(text: str, fence: re.Match[str]) -> tuple[str | None, int]:
    """The fence's content if it is meant as JSON, and where the text goes on after it."""
    start, marks, language = fence.end(), fence[1][:3], (fence[2] or "").lower()
    end = _end_of_json(text, start)
    close = text.find(marks, end or start)  # A string in the value may hold a fence.
    after = len(text) if close < 0 else close + len(fence[1])
    if end and close < 0 and text[start] in "{[":  # Never closed, so a remark may follow at once.
        return text[start:end], end
    content = text[start:] if close < 0 else text[start:close]
    is_json = language.startswith("json") or (end and not content[end - start :].strip())
    return content if is_json else None, after


def _end_of_json(text: str, start: int) -> int | None:
    try:
        return _DECODER.raw_decode(text, start)[1]
    except ValueError:
        return None
