"""Conversations as JSON text, with all that is needed to replay them.

The stored names are those of the parts' fields. Renaming one takes a new `VERSION`, and a
migration from the old.
"""

import base64
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import attrs
import cattrs
from cattrs.errors import CattrsError
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from toolwire.core import checks, parts
from toolwire.core.messages import Message
from toolwire.core.readonly import editable
from toolwire.errors import HistoryError, RequestError
from toolwire.runtime import jsonio
from toolwire.userfiles import decode_text

FORMAT = "toolwire.messages"
VERSION = 1

_TYPES: dict[str, type] = {
    "text": parts.Text,
    "reasoning": parts.Reasoning,
    "refusal": parts.Refusal,
    "image": parts.Image,
    "file": parts.File,
    "tool_call": parts.ToolCall,
    "tool_result": parts.ToolResult,
    "hosted_item": parts.HostedItem,
}
# Well above the limit on replies, since a stored conversation nests their JSON further.
_MAX_DEPTH = 1000


def dumps(messages: Iterable[Message]) -> str:
    """`messages` as JSON, under a format version."""
    stored = []
    for message in checks.sequence("dumps", "messages", messages, Message, "a list of Messages"):
        stored.append({"role": message.role, "parts": [write_part(part) for part in message.parts]})
    try:
        return jsonio.dumps({"format": FORMAT, "version": VERSION, "messages": stored}).decode()
    except RequestError as error:
        raise HistoryError(f"The conversation cannot be stored. {error}") from None


def loads(text: str | bytes) -> list[Message]:
    """The messages that `dumps` wrote, in this release or an earlier one."""
    stored = read_document(text, "conversation", FORMAT, VERSION).get("messages")
    if not isinstance(stored, list):
        raise HistoryError('The conversation is damaged: it needs "version" and "messages".')
    return [_read_message(message, f"messages[{index}]") for index, message in enumerate(stored)]


def read_document(text: str | bytes, noun: str, format: str, newest: int) -> jsonio.JsonObject:
    """Parse stored JSON, and check its format and version. `noun` names it in errors."""
    checks.argument("loads", "text", text, str | bytes, "a string or bytes")
    with reading(f"The {noun} is damaged"):
        if isinstance(text, bytes):
            text = decode_text(text, "surrogatepass")
        document = jsonio.loads(text, _MAX_DEPTH)
    if not isinstance(document, dict) or document.get("format") != format:
        raise HistoryError(f'Not a stored {noun}: it lacks "format": "{format}".')
    check_version(noun, document.get("version"), newest)
    return document


def check_version(noun: str, version: object, newest: int) -> None:
    """Raise `HistoryError` unless this release can read that format version."""
    if type(version) is not int or version < 1:
        raise HistoryError(f'The {noun} is damaged: it needs "version", a positive integer.')
    if version > newest:
        raise HistoryError(
            f"The {noun} has format version {version}, and this toolwire reads up to {newest}. "
            "Upgrade toolwire."
        )


@contextmanager
def reading(problem: str) -> Iterator[None]:
    """Turn what goes wrong while stored data is read into a `HistoryError`."""
    try:
        yield
    except HistoryError:
        raise
    except (ValueError, TypeError, LookupError, CattrsError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise HistoryError(f"{problem}: {reason}") from None


def _read_message(stored: Any, place: str) -> Message:
    damaged = f"The conversation is damaged at {place}"
    with reading(damaged):
        if not isinstance(stored, dict) or stored.keys() != {"role", "parts"}:
            raise ValueError('a message has exactly "role" and "parts"')
        found = []
        for index, part in enumerate(require_type(list)(stored["parts"])):
            with reading(f"{damaged}.parts[{index}]"):
                found.append(read_part(part))
        return Message(require_type(str)(stored["role"]), found)


def write_part(part: parts.Part) -> dict[str, Any]:
    """One part in its stored form."""
    name, cls = next((name, cls) for name, cls in _TYPES.items() if isinstance(part, cls))
    return {"type": name, **_converter().unstructure(part, cls)}


def read_part(stored: Any) -> Any:
    """The part that `write_part` wrote. Call it inside `reading`."""
    fields = dict(require_type(dict)(stored))
    name = require_type(str)(fields.pop("type"))
    if name not in _TYPES:
        raise ValueError(f"there is no part of type {name!r}")
    return _converter().structure(fields, _TYPES[name])


def _read_content(stored: Any, _: object) -> tuple[parts.Content, ...]:
    content = tuple(map(read_part, require_type(list)(stored)))
    if not all(isinstance(part, parts.Content) for part in content):
        raise ValueError("a tool result holds only text, images and files")
    return content


def require_type(kind: type) -> Callable[..., Any]:
    """A cattrs hook that accepts only instances of `kind`. A bool does not count as an int."""

    def check(value: Any, _: object = None) -> Any:
        if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
            raise ValueError(f"expected {kind.__name__}, found {type(value).__name__}")
        return value

    return check


def strict_converter() -> cattrs.Converter:
    """A new converter that never coerces values."""
    converter = cattrs.Converter(
        detailed_validation=False, unstruct_collection_overrides={tuple: list}
    )
    for kind in (str, bool, int):
        converter.register_structure_hook(kind, require_type(kind))
    converter.register_structure_hook_func(lambda t: t == jsonio.JsonObject, require_type(dict))
    converter.register_unstructure_hook_func(lambda t: t == jsonio.JsonObject, editable)
    return converter


@cache
def _converter() -> cattrs.Converter:
    """The converter for parts. It rejects unknown keys instead of dropping them."""
    converter = strict_converter()
    converter.register_structure_hook(bytes, lambda text, _: base64.b64decode(text, validate=True))
    converter.register_unstructure_hook(bytes, lambda data: base64.b64encode(data).decode())
    special: dict[str, Any] = {
        "_written": override(omit=True),
        "_outcome": override(rename="outcome"),
        "raw_arguments": override(omit_if_default=False),
        "content": override(
            struct_hook=_read_content, unstruct_hook=lambda content: list(map(write_part, content))
        ),
    }

    def reader(cls: type) -> Callable[[Any, Any], Any]:
        hook: Callable[[Any, Any], Any] = make_dict_structure_fn(
            cls, converter, _cattrs_forbid_extra_keys=True, **special
        )
        return lambda value, _: hook(require_type(dict)(value), cls)

    converter.register_structure_hook_factory(attrs.has, reader)
    converter.register_unstructure_hook_factory(
        attrs.has,
        lambda cls: make_dict_unstructure_fn(
            cls, converter, _cattrs_omit_if_default=True, **special
        ),
    )
    return converter
