"""What a generated method hands to the runtime: its operation, arguments and options."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, cast

from attrs import field, frozen

from toolwire.errors import RequestError
from toolwire.runtime import checks
from toolwire.runtime.codec.writing import unstructure_as
from toolwire.runtime.limits import Timeouts
from toolwire.runtime.model import UNSET
from toolwire.runtime.openapi.bodies import Body
from toolwire.runtime.openapi.parameters import Parameter
from toolwire.runtime.transport.uploads import OnProgress


class CallOptions(TypedDict, total=False):
    """Keyword arguments that every method takes. No parameter is given one of these names."""

    extra_headers: Mapping[str, str]
    extra_query: Mapping[str, Any]
    content_type: str
    """The body's media type, where the operation takes several or a wildcard."""
    on_reply: Callable[[int, Mapping[str, str]], object]
    """Called with the status and headers of the successful reply."""


class MethodOptions(CallOptions, total=False):
    """All the keyword arguments that a method takes besides its operation's own."""

    timeout: float | Timeouts | None
    """Seconds for this call with its retries, `None` for no limit, or each timeout by itself."""
    max_retries: int
    on_upload: OnProgress
    """Called with the bytes sent so far, and the total if it is known."""
    on_download: OnProgress
    """Called with the bytes received so far, and the total if it is known."""


class SuffixedOptions(CallOptions, total=False):
    """`MethodOptions` for an operation whose own parameter, such as `timeout`, has their name."""

    timeout_: float | Timeouts | None
    max_retries_: int
    on_upload_: OnProgress
    on_download_: OnProgress


_OPTION_NAMES = {
    spelling: spelling.rstrip("_")
    for spelling in MethodOptions.__optional_keys__ | SuffixedOptions.__optional_keys__
}
# The transport checks `timeout` and `max_retries`.
_OPTION_TYPES: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("extra_headers", "extra_query"), (Mapping, "a mapping")),
    **dict.fromkeys(("on_reply", "on_upload", "on_download"), (Callable, "a function")),
    "content_type": (str, "a string"),
}


def checked(options: Mapping[str, Any]) -> MethodOptions:
    """The options under their plain names. An unknown one is a `TypeError`, as in any call."""
    if not options:
        return {}
    if unknown := options.keys() - _OPTION_NAMES:
        raise TypeError(f"This method has no argument {min(unknown)!r}.")
    renamed = {_OPTION_NAMES[name]: value for name, value in options.items()}
    for name in renamed.keys() & _OPTION_TYPES:
        if (value := renamed[name]) is None:
            del renamed[name]
            continue
        checks.argument("The call", name, value, *_OPTION_TYPES[name])
        if inspect.iscoroutinefunction(value):
            raise RequestError(f"{name} must be a plain function: it is not awaited.")
    return cast("MethodOptions", renamed)


@frozen
class Server:
    """An address from the document, with the defaults of its variables."""

    url: str
    variables: Mapping[str, str] = field(factory=dict)

    @property
    def is_absolute(self) -> bool:
        """Whether its URL is absolute, or starts with a variable that can make it so."""
        return self.url.startswith(("http://", "https://", "{"))


@frozen(repr=False)
class Call:
    """An operation with its arguments.

    Attributes:
        security: Alternative sets of security schemes; by default the client's.
        added_security: Those that the document gained after the method was first generated.
            They are tried last, so that a key keeps going to the same place.
        errors: The type of an error's body, by status.
        switch: The field of the body that asks for a stream.
        idempotent: Whether repeating it is harmless; by default its HTTP method decides.
        url: The address of a later page, which replaces the path and the query.
    """

    method: str
    path: str
    parameters: Sequence[Parameter] = field(default=(), kw_only=True)
    body: Any = field(default=UNSET, kw_only=True)
    body_required: bool = field(default=False, kw_only=True)
    takes: Sequence[Body] = field(default=(), kw_only=True)
    security: Sequence[Sequence[str]] | None = field(default=None, kw_only=True)
    added_security: Sequence[Sequence[str]] = field(default=(), kw_only=True)
    errors: Mapping[str, Any] = field(factory=dict, kw_only=True)
    server: Server | None = field(default=None, kw_only=True)
    switch: str | None = field(default=None, kw_only=True)
    idempotent: bool | None = field(default=None, kw_only=True)
    url: str | None = field(default=None, kw_only=True)

    def body_data(self) -> Any:
        """The body as JSON data. If there is none, an empty object."""
        if self.body is UNSET:
            return {}
        return unstructure_as(self.body, [body.hint for body in self.takes])
