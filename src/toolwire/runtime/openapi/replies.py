"""Reads a whole reply: as the type that the document declares for it, or as an error."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from email.message import Message
from http import HTTPStatus
from typing import Any, Generic, TypeAlias, TypeVar

from attrs import field, frozen
from multidict import CIMultiDict

from toolwire.errors import (
    AuthenticationError,
    ConflictError,
    DecodeError,
    NotFoundError,
    NotModifiedError,
    PaginationError,
    ProviderError,
    QuotaError,
    RateLimitError,
    ServerError,
    ToolwireError,
)
from toolwire.runtime import jsonio
from toolwire.runtime.codec import structurer
from toolwire.runtime.openapi.media import essence, kind_of
from toolwire.runtime.transport.failures import parse_error_body, provider_error
from toolwire.runtime.transport.redaction import redact

T = TypeVar("T")

Returns: TypeAlias = Mapping[str, Mapping[str, Any]]
"""By status and then by media type, the type of a successful reply."""

Loads: TypeAlias = Callable[[bytes], Any]
"""Parses JSON, within a client's limits."""

_NO_BODY = (204, 205)
_CLASSES: dict[int, type[ProviderError]] = {
    HTTPStatus.UNAUTHORIZED: AuthenticationError,
    HTTPStatus.PAYMENT_REQUIRED: QuotaError,
    HTTPStatus.FORBIDDEN: AuthenticationError,
    HTTPStatus.NOT_FOUND: NotFoundError,
    HTTPStatus.CONFLICT: ConflictError,
    HTTPStatus.TOO_MANY_REQUESTS: RateLimitError,
}


@frozen
class RawResponse(Generic[T]):
    """A successful reply as it arrived.

    Attributes:
        headers: Names are case-insensitive.
        content: The body, after any decompression.
        secrets: What was sent that may be a credential, and must not show in an error.
        url: The address that answered, after any redirects. Its query may hold credentials.
    """

    status: int
    headers: Mapping[str, str] = field(repr=False)
    content: bytes = field(repr=lambda content: f"<{len(content)} bytes>")
    _parser: Callable[["RawResponse[T]"], T] = field(repr=False)
    secrets: list[str] = field(repr=False)
    url: str = field(repr=False)
    _side_effect: bool = field(default=False, repr=False, kw_only=True)

    def parse(self) -> T:
        """The body, as the method would have returned it.

        Raises:
            DecodeError: The body is not what the document declares. The error's `body` has it.
        """
        try:
            return self._parser(self)
        except DecodeError as error:
            error.body = parse_error_body(self.content)
            if not isinstance(error, PaginationError):  # That page may itself report a failure.
                note_success(error, self.status, side_effect=self._side_effect)
            redact(error, self.secrets)
            raise
        except ProviderError as error:  # One that a stream holds.
            redact(error, self.secrets)
            raise


def note_success(error: ToolwireError, status: int, *, side_effect: bool) -> None:
    """Say in `error` that only reading the reply failed, so that nobody repeats a write."""
    error.side_effect |= side_effect
    problem = str(error.args[0]).rstrip(".")
    error.args = (f"{problem}. The request itself succeeded (HTTP {status}).", *error.args[1:])


def for_status(table: Mapping[str, T], status: int) -> T | None:
    """The entry for a status, for its range, or the default."""
    for key in (str(status), f"{status // 100}XX", "default"):
        if key in table:
            return table[key]
    return None


def check_modified(status: int, headers: Mapping[str, str]) -> None:
    """Raise `NotModifiedError` for a 304."""
    if status == HTTPStatus.NOT_MODIFIED:
        error = NotModifiedError("The resource has not changed.", status=status)
        error.headers = CIMultiDict(headers)
        raise error


def parse(returns: Returns, loads: Loads, reply: RawResponse[Any], *, is_write: bool) -> Any:
    """The body of a successful reply. A write's undeclared, empty success is `None`, like a 204."""
    check_modified(reply.status, reply.headers)
    declared = for_status(returns, reply.status)
    if declared is None:  # For example, a server answers 201 where its document says 200.
        declared = next(filter(None, returns.values()), {})
    if reply.status in _NO_BODY:
        return None
    content, content_type = reply.content, reply.headers.get("content-type", "")
    if not declared:
        return _untyped(content, content_type, loads)
    media_type = _closest(declared, content_type)
    hint = declared[media_type]
    if hint is bytes:
        return content
    if hint is Any:
        return _untyped(content, content_type, loads)
    if hint is str:
        # "A JSON string" is how documents often describe a body that is plain text.
        if kind_of(media_type) == "json" and content.lstrip().startswith(b'"'):
            with suppress(DecodeError):
                return jsonio.loads(content)
        return decode_text(content, content_type)
    if is_write and str(reply.status) not in returns and not content.strip():
        return None
    data = parse_json(reply, loads)
    return None if data is None else structurer(hint, lenient=True)(data)


def parse_json(reply: RawResponse[Any], loads: Loads) -> Any:
    """The body as JSON data, with an error that says what came instead."""
    try:
        return loads(reply.content)
    except DecodeError as error:
        media_type = essence(reply.headers.get("content-type", ""))
        found = f"{len(reply.content)} bytes of {media_type[:80]!r}"
        raise type(error)(f"The reply is {found}. {error}") from None


def _closest(declared: Mapping[str, Any], content_type: str) -> str:
    if len(declared) == 1:
        return next(iter(declared))

    def distance(media_type: str) -> tuple[bool, bool]:
        same = essence(media_type) == essence(content_type)
        return not same, kind_of(media_type) != kind_of(content_type)

    return content_type if content_type in declared else min(declared, key=distance)


def _untyped(content: bytes, content_type: str, loads: Loads) -> Any:
    if not content:
        return None
    kind = kind_of(content_type)
    if kind == "json":
        return loads(content)
    return decode_text(content, content_type) if kind == "text" else content


def decode_text(content: bytes, content_type: str) -> str:
    """A body as text, in the charset that its content type names or else in UTF-8."""
    header = Message()
    header["content-type"] = content_type
    try:
        return content.decode(header.get_content_charset("utf-8"))
    except (LookupError, ValueError):
        raise DecodeError(
            "The reply is not text in its stated charset. If it is meant to be bytes, give the "
            "response `format: binary` with an overlay."
        ) from None


def api_error(
    body: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> ProviderError:
    """The error that `body` describes. Leave `status` out for one inside a stream.

    Its class depends on the status alone, since an API's wording is not a model provider's.
    """
    read = provider_error(body, status, headers)
    is_server_fault = status >= HTTPStatus.INTERNAL_SERVER_ERROR
    error = (ServerError if is_server_fault else _CLASSES.get(status, ProviderError))(
        read.message,
        status=status,
        code=read.code,
        param=read.param,
        request_id=read.request_id,
        retry_after=read.retry_after,
        body=body,
    )
    error.should_retry = {"true": True, "false": False}.get(
        (headers or {}).get("x-should-retry", "")
    )
    if status == HTTPStatus.CONFLICT and error.should_retry is None:
        # A conflict is about the resource's state, which waiting does not change.
        error.should_retry = error.retry_after is not None
    return error
