"""Tools, output formats and files, as more than one protocol writes them."""

from mimetypes import guess_type
from typing import TYPE_CHECKING, Any

from toolwire.core.definitions import Output
from toolwire.core.parts import File, decode_base64
from toolwire.runtime.jsonio import JsonObject

if TYPE_CHECKING:
    from toolwire.wire import openai_chat, openai_responses


def with_parameters(function: JsonObject) -> JsonObject:
    """A function that OpenAI lets go without a schema, with the schema that this means."""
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
