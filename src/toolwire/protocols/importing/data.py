"""Helpers that read another SDK's data: JSON text, or dicts that may hold that SDK's objects."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from mimetypes import guess_type
from typing import TYPE_CHECKING, Any

from toolwire.core.definitions import Output
from toolwire.core.parts import File, decode_base64
from toolwire.errors import RequestError
from toolwire.runtime import Unknown, WireModel, jsonio, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.userfiles import decode_text

if TYPE_CHECKING:
    from toolwire.wire import openai_chat, openai_responses

# What the SDKs' `parse` helpers add to a reply. It repeats the text, and the APIs refuse it.
_PARSED = ("parsed", "parsed_arguments", "parsed_output")
# The classes of the SDKs' markers for an argument that was left out.
_ABSENT = ("NotGiven", "Omit")


def parse(text: str | bytes | bytearray) -> Any:
    """JSON text, in any Unicode encoding."""
    return jsonio.loads(
        text if isinstance(text, str) else decode_text(bytes(text), "surrogatepass")
    )


def to_plain(value: Any) -> Any:
    """A copy of `value` as dicts, lists and scalars."""
    if isinstance(value, Enum):
        return to_plain(value.value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {key: to_plain(item) for key, item in value.items() if not is_absent(item)}
    if isinstance(value, WireModel | Unknown):
        return to_plain(unstructure(value))
    if hasattr(type(value), "model_dump"):  # As the SDKs themselves write their objects.
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    if isinstance(value, Sequence | Iterator) and not isinstance(value, bytes | bytearray):
        return [to_plain(item) for item in value]
    raise RequestError(f"a {type(value).__name__} is neither JSON nor an SDK's model.")


def is_absent(value: object) -> bool:
    """Whether `value` is an SDK's `NOT_GIVEN` or `omit`."""
    return type(value).__name__ in _ABSENT


def present(data: object, *members: str) -> JsonObject:
    """An object without its nulls and parsed copies, and likewise the objects in `members`.

    Stored `model_dump()`s have a null for every field that the reply lacked.
    """
    if not isinstance(data, dict):
        raise RequestError(f"expected an object, not {type(data).__name__}.")
    return {
        key: present(value) if key in members and isinstance(value, dict) else value
        for key, value in data.items()
        if value is not None and key not in _PARSED
    }


def array(data: object, name: str) -> list[Any]:
    """The array that the field `name` must be. An absent one is empty."""
    if not isinstance(data, list | None):
        raise RequestError(f"{name} must be an array, not {type(data).__name__}.")
    return data or []


# Shapes that more than one protocol uses


def with_parameters(function: JsonObject) -> JsonObject:
    """The function with an explicit schema. OpenAI reads a missing one as no parameters."""
    if function.get("parameters"):
        return function
    closed = {"required": [], "additionalProperties": False} if function.get("strict") else {}
    return function | {"parameters": {"type": "object", "properties": {}, **closed}}


def tool_settings(protocol: str, fields: JsonObject) -> dict[str, Any]:
    """A tool's `defer` and `options`, from the fields that its definition has no place for."""
    rest = dict(fields)
    defer = rest.pop("defer_loading", False)
    return {"defer": defer, "options": {protocol: rest} if rest else None}


def output_of(shape: "openai_chat.JsonSchemaFormat | openai_responses.JsonSchemaFormat") -> Output:
    """One of OpenAI's output formats."""
    return Output(
        shape.schema,
        name=shape.name or None,
        description=shape.description or None,
        strict=shape.strict if isinstance(shape.strict, bool) else None,
    )


def inline_file(file_data: str, filename: str | None) -> File:
    """The file in OpenAI's `file_data`: a `data:` URL, bare base 64 or, at some hosts, a URL."""
    if ":" in file_data:
        return File(url=file_data, filename=filename)
    data, media_type = decode_base64(file_data), guess_type(filename or "")[0]
    return File(data, media_type, filename=filename)
