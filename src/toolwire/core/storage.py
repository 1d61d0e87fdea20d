"""Conversations as JSON text, with all that is needed to replay them.

The stored names are those of the parts' fields. Renaming one takes a new `VERSION`, and a
migration from the old.
"""

import base64
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import attrs
import cattrs
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from toolwire.core import parts
from toolwire.core.messages import Message
from toolwire.errors import DecodeError, HistoryError, RequestError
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
    for message in messages:
        if not isinstance(message, Message):
            raise HistoryError(f"dumps takes Messages, not {type(message).__name__}.")
        stored.append({"role": message.role, "parts": [_write(part) for part in message.parts]})
    try:
        return jsonio.dumps({"format": FORMAT, "version": VERSION, "messages": stored}).decode()
    except RequestError as error:
        raise HistoryError(f"The conversation cannot be stored. {error}") from None


def loads(text: str | bytes) -> list[Message]:
    """The messages that `dumps` wrote, in this release or an earlier one."""
    document = _parse(text)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise HistoryError(f'Not a stored conversation: it lacks "format": "{FORMAT}".')
    version, stored = document.get("version"), document.get("messages")
    if type(version) is int and version > VERSION:
        raise HistoryError(
            f"The conversation has format version {version}, and this toolwire reads up to "
            f"{VERSION}. Upgrade toolwire."
        )
    if type(version) is not int or version < 1 or not isinstance(stored, list):
        raise HistoryError('The conversation is damaged: it needs "version" and "messages".')
    return [_read_message(message, f"messages[{index}]") for index, message in enumerate(stored)]


def _parse(text: str | bytes) -> Any:
    try:
        if isinstance(text, bytes):
            text = decode_text(text, "surrogatepass")
        return jsonio.loads(text, _MAX_DEPTH)
    except (DecodeError, UnicodeDecodeError) as error:
        raise HistoryError(f"The conversation is damaged. {error}") from None


def _read_message(stored: Any, place: str) -> Message:
    try:
        if not isinstance(stored, dict) or stored.keys() != {"role", "parts"}:
            raise ValueError('a message has exactly "role" and "parts"')
        role, found = _require_type(str)(stored["role"]), []
        message_place = place
        for index, part in enumerate(_require_type(list)(stored["parts"])):
            place = f"{message_place}.parts[{index}]"
            found.append(_read(part))
        place = message_place
        return Message(role, found)
    except (ValueError, TypeError, KeyError, cattrs.ForbiddenExtraKeysError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise HistoryError(f"The conversation is damaged at {place}: {reason}") from None


def _write(part: parts.Part) -> dict[str, Any]:
    name, cls = next((name, cls) for name, cls in _TYPES.items() if isinstance(part, cls))
    return {"type": name, **_converter().unstructure(part, cls)}


def _read(stored: Any, _: object = None) -> Any:
    fields = dict(_require_type(dict)(stored))
    name = _require_type(str)(fields.pop("type"))
    if name not in _TYPES:
        raise ValueError(f"there is no part of type {name!r}")
    return _converter().structure(fields, _TYPES[name])


def _read_content(stored: Any, _: object) -> tuple[parts.Content, ...]:
    content = tuple(map(_read, _require_type(list)(stored)))
    if not all(isinstance(part, parts.Content) for part in content):
        raise ValueError("a tool result holds only text, images and files")
    return content


def _require_type(kind: type) -> Callable[..., Any]:
    def check(value: Any, _: object = None) -> Any:
        if type(value) is not kind:
            raise ValueError(f"expected {kind.__name__}, found {type(value).__name__}")
        return value

    return check


@cache
def _converter() -> cattrs.Converter:
    """A converter that never coerces values, and rejects unknown keys instead of dropping them."""
    converter = cattrs.Converter(detailed_validation=False)
    for kind in (str, bool):
        converter.register_structure_hook(kind, _require_type(kind))
    converter.register_structure_hook_func(lambda t: t == jsonio.JsonObject, _require_type(dict))
    converter.register_structure_hook(bytes, lambda text, _: base64.b64decode(text, validate=True))
    converter.register_unstructure_hook(bytes, lambda data: base64.b64encode(data).decode())
    special: dict[str, Any] = {
        "raw_arguments": override(omit_if_default=False),
        "content": override(
            struct_hook=_read_content, unstruct_hook=lambda content: list(map(_write, content))
        ),
    }

    def reader(cls: type) -> Callable[[Any, Any], Any]:
        hook: Callable[[Any, Any], Any] = make_dict_structure_fn(
            cls, converter, _cattrs_forbid_extra_keys=True, **special
        )
        return lambda value, _: hook(_require_type(dict)(value), cls)

    converter.register_structure_hook_factory(attrs.has, reader)
    converter.register_unstructure_hook_factory(
        attrs.has,
        lambda cls: make_dict_unstructure_fn(
            cls, converter, _cattrs_omit_if_default=True, **special
        ),
    )
    return converter
