"""Carries out a model's call of an operation, and turns the reply into a result for it."""

import re
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote

from attrs import field, frozen

from toolwire.errors import DecodeError, LimitError, ProviderError, RequestError, ToolError
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.openapi import MethodOptions, RawResponse, raw
from toolwire.runtime.openapi.replies import decode_text
from toolwire.runtime.transport.redaction import redact

_SLASH = re.compile(r"[/\\]")
_MAX_EXACT_FLOAT = 2**53


@frozen(repr=False)
class ApiOperation:
    """What a tool needs to know about one operation. Arguments go by their Python names.

    Attributes:
        method: Its method on the client, such as `list_pets` or `issues.create`.
        arguments: The schema of each argument that a model may give.
        withheld: Parameters that the method requires and a model may not set.
        with_slashes: Those of `in_path` where a slash cannot lead to another operation.
    """

    method: str
    description: str
    arguments: Mapping[str, JsonObject]
    required: tuple[str, ...] = field(default=(), kw_only=True)
    withheld: tuple[str, ...] = field(default=(), kw_only=True)
    in_path: tuple[str, ...] = field(default=(), kw_only=True)
    with_slashes: tuple[str, ...] = field(default=(), kw_only=True)
    read_only: bool = field(default=False, kw_only=True)
    idempotent: bool = field(default=False, kw_only=True)

    @property
    def schema(self) -> JsonObject:
        """The schema of all the arguments, without the definitions that it refers to."""
        return {
            "type": "object",
            "properties": dict(self.arguments),
            "required": list(self.required),
            "additionalProperties": False,
        }


async def call_operation(
    operation: ApiOperation,
    method: Callable[..., Any],
    options: MethodOptions,
    max_chars: int,
    arguments: JsonObject,
) -> str:
    """Call `method` with a model's arguments, and return its reply as text.

    Raises:
        ToolError: The arguments cannot be sent, or the API answered with an error other than 401.
    """
    given = _with_integers(arguments)
    _check(operation, given)
    # Every method takes an option such as `timeout` as `timeout_` too, if a parameter has its name.
    named = {f"{key}_" if key in operation.arguments else key: v for key, v in options.items()}
    try:
        reply = await raw(method, **dict.fromkeys(operation.withheld), **given, **named)
    except ProviderError as error:
        if error.status == HTTPStatus.UNAUTHORIZED:
            raise  # Only the application can fix its credentials.
        raise ToolError(_cut(_error_text(error), max_chars)) from error
    except RequestError as error:
        raise ToolError(str(error)) from error
    except LimitError as error:
        raise ToolError(f"The call was made, but its reply is too large. {error}") from error
    return _cut(_without_credentials(_reply_text(reply), reply, given), max_chars)


def _with_integers(value: Any) -> Any:
    """`value` with `7` for each `7.0`. JSON Schema takes both as integers, but servers do not."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= _MAX_EXACT_FLOAT
    return int(value) if is_whole else value


def _check(operation: ApiOperation, arguments: JsonObject) -> None:
    """Refuse what would reach beyond the operation, even if the tool's schema was changed."""
    if unknown := arguments.keys() - operation.arguments.keys():
        raise ToolError(f"There is no argument {min(unknown)!r}.")
    for name in operation.in_path:
        value = arguments.get(name)
        items = [*value, *value.values()] if isinstance(value, dict) else value
        for item in items if isinstance(items, list) else [items]:
            segments = _SLASH.split(unquote(str(item)))
            if {".", ".."}.intersection(segments):
                raise ToolError(f"{name!r} cannot have '.' or '..' as a segment of its path.")
            if len(segments) > 1 and name not in operation.with_slashes:
                raise ToolError(f"{name!r} is one segment of a path, and cannot have a slash.")


def _reply_text(reply: RawResponse[Any]) -> str:
    if not reply.content.strip():
        place = f" Location: {reply.headers['location']}" if "location" in reply.headers else ""
        return f"HTTP {reply.status}, with no content.{place}"
    content_type = reply.headers.get("content-type", "")
    try:
        text = decode_text(reply.content, content_type)
    except DecodeError:
        size = len(reply.content)
        return f"HTTP {reply.status}, with {size:,} bytes of binary data, which cannot be shown."
    try:
        return jsonio.dumps(jsonio.loads(reply.content)).decode()  # Indentation costs tokens.
    except DecodeError:
        return text


def _without_credentials(text: str, reply: RawResponse[Any], arguments: JsonObject) -> str:
    """Hide credentials that the server echoed, as it may in a link to the next page."""
    # An argument such as `page_token` only looks like a credential, and the model knows it anyway.
    known = {str(value) for value in arguments.values()}
    return str(redact(ToolError(text), set(reply.secrets) - known))


def _error_text(error: ProviderError) -> str:
    """The status and message, and the body if it says more, such as which field is wrong."""
    text = f"HTTP {error.status}: {error.message}"
    body = error.body
    if isinstance(body, dict | list) and error.message.startswith(("{", "[")):
        return f"HTTP {error.status}: {jsonio.dumps(body).decode()}"  # The message is an excerpt.
    if isinstance(body, dict) and list(body.values()) != [error.message]:
        return f"{text}\n{jsonio.dumps(body).decode()}"
    return text


def _cut(text: str, max_chars: int) -> str:
    if len(text) <= max_chars:
        return text
    note = f"[Cut: this is the first {max_chars:,} of {len(text):,} characters. Ask for less.]"
    return f"{text[:max_chars]}\n{note}"
