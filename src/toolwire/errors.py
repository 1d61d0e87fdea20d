"""Everything that toolwire raises.

```text
ToolwireError
├── ConfigurationError          a missing key, variable or extra
├── RequestError                refused locally; nothing was sent
│   ├── ToolDefinitionError
│   └── SchemaError
├── ProviderError               the provider returned an error
│   ├── AuthenticationError
│   │   └── SignInRequiredError an MCP server needs the user to open a link
│   ├── RateLimitError
│   ├── QuotaError
│   ├── ContextOverflowError
│   ├── ContentPolicyError
│   ├── SchemaRefusedError
│   ├── NotModifiedError        a generated client's conditional request got a 304
│   ├── NotFoundError           a generated client got a 404
│   ├── ConflictError           a generated client got a 409
│   └── ServerError
├── TransportError              the network failed
│   ├── IncompleteStreamError
│   └── RequestTimeoutError
├── DecodeError                 the bytes are not what the protocol allows
│   ├── LimitError
│   └── PaginationError
├── OutputError                 no structured output in a finished response
│   ├── OutputRefusedError
│   ├── OutputTruncatedError
│   └── OutputMismatchError
├── HistoryError                a stored conversation or run cannot be written or read
├── RunError                    a stored run ended because its own code or its workers failed
│   └── RunCancelledError
└── ToolError                   raised by a tool, and shown to the model
```
"""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal

from toolwire.terminal import escape_controls

if TYPE_CHECKING:
    from toolwire.core.parts import ToolCall
    from toolwire.core.response import Response, RunResult


class ToolwireError(Exception):
    """The root of all that toolwire raises."""

    partial: Response[Any] | None = None
    """What a model call had received when it failed. From `embed`, `PartialEmbeddings`."""
    run: RunResult[Any] | None = None
    """The steps and tool results that a failed run had finished."""
    should_retry: bool | None = None
    """Set where it is known, as from `x-should-retry`; otherwise the error's class decides."""
    side_effect: bool = False
    """A write, or a hosted tool that may write, had begun, so do not send the request again."""
    unsent: ToolCall | None = None
    """The tool call that this error kept from running. It stays pending, so a resume runs it."""

    def __str__(self) -> str:
        # The text may quote a server or a model, and tracebacks are printed to terminals.
        return escape_controls(self._text())

    def _text(self) -> str:
        return super().__str__()


class ConfigurationError(ToolwireError):
    """A key, an environment variable or an extra is missing or unusable."""


class RequestError(ToolwireError, ValueError):
    """The request cannot be sent as it is."""


class ToolDefinitionError(RequestError):
    """A tool's name or signature cannot be offered to a model."""


class SchemaError(RequestError):
    """A JSON Schema cannot be rewritten without changing its meaning."""

    def __init__(self, message: str, *, pointer: str = "") -> None:
        super().__init__(message)
        self.pointer = pointer
        """The JSON pointer of the subschema at fault."""


class ProviderError(ToolwireError):
    """The provider answered with an error. `status` is 200 for one inside a stream."""

    headers: Mapping[str, str] = MappingProxyType({})
    """The reply's HTTP headers. Names are case-insensitive."""
    detail: Any = None
    """In a generated client, `body` as the model that the document declares for this status."""
    upstream_message: str = ""
    """From a gateway such as OpenRouter, the message of the provider behind it."""
    advice: str = ""
    """What toolwire can add about the cause, and how to fix it."""

    def __init__(
        self,
        message: str,
        *,
        status: int = 200,
        code: str | None = None,
        param: str | None = None,
        request_id: str | None = None,
        retry_after: float | None = None,
        body: Any = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.status = status
        self.code = code
        self.param = param
        self.request_id = request_id
        self.retry_after = retry_after
        """Seconds that the provider asked us to wait."""
        self.body = body
        """The error's JSON, or its text if it was not JSON."""

    def _text(self) -> str:
        code = f" {self.code}" if self.code else ""
        request = f" (request {self.request_id})" if self.request_id else ""
        upstream = f": {self.upstream_message}" if self.upstream_message else ""
        advice = f"\n{self.advice}" if self.advice else ""
        return f"HTTP {self.status}{code}: {self.message}{upstream}{request}{advice}"


class AuthenticationError(ProviderError):
    """The credentials are wrong, or lack a permission."""


class SignInRequiredError(AuthenticationError):
    """An MCP server needs the user to open a link, and can be called again after that."""

    server: str = ""
    """The `label` of the server that asks."""
    urls: tuple[str, ...] = ()
    """The pages for the user to open. Show each in full, and do not fetch it yourself."""
    session_id: str | None = None
    """For `OAuthApp.finish_authorization`, if the `HttpServer` was given no `session_id`."""

    def _text(self) -> str:
        return self.message


class RateLimitError(ProviderError):
    """Too many requests or tokens for now; waiting helps."""


class QuotaError(ProviderError):
    """Credit or quota is used up; waiting does not help."""


class ContextOverflowError(ProviderError):
    """The request is too long for the model."""


class ContentPolicyError(ProviderError):
    """The provider's content filter refused the request."""


class SchemaRefusedError(ProviderError):
    """The provider refused the schema of a tool or of the output."""

    tool: str | None = None
    """The tool at fault, where the provider's answer or a local check shows it."""


class NotModifiedError(ProviderError):
    """The server answered a conditional request with 304: the caller's copy is current."""


class NotFoundError(ProviderError):
    """A generated client's request got a 404: the resource does not exist."""


class ConflictError(ProviderError):
    """A generated client's request got a 409: it conflicts with the resource's state."""


class ServerError(ProviderError):
    """The provider failed or is overloaded."""


class TransportError(ToolwireError):
    """The connection could not be made, or broke."""

    sent: bool = True
    """False if no connection was made, so the server cannot have seen the request."""


class IncompleteStreamError(TransportError):
    """The reply ended before its terminal event."""


class RequestTimeoutError(TransportError, TimeoutError):
    """The connect, idle or total timeout ran out; `phase` says which."""

    def __init__(
        self, message: str, *, phase: Literal["connect", "idle", "total"] = "total"
    ) -> None:
        super().__init__(message)
        self.phase = phase


class DecodeError(ToolwireError, ValueError):
    """Data is malformed, or a value has the wrong type."""

    body: Any = None
    """The reply that could not be read: its JSON, or its text if it was not JSON."""


class LimitError(DecodeError):
    """A reply exceeds one of the `Limits`."""


class PaginationError(DecodeError):
    """An iterator cannot reach the next page, and nothing shows that the list is over."""


class OutputError(ToolwireError):
    """A response holds no structured output."""

    def __init__(self, message: str, response: Response[Any]) -> None:
        super().__init__(message, response)
        self.response = self.partial = response

    def _text(self) -> str:
        return str(self.args[0])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.args[0]!r})"


class OutputRefusedError(OutputError):
    """The model or a content filter refused to answer."""


class OutputTruncatedError(OutputError):
    """The answer reached the token limit."""


class OutputMismatchError(OutputError):
    """The answer is not JSON, or does not fit the type asked for."""


class HistoryError(ToolwireError, ValueError):
    """A stored conversation or run is damaged, or from a newer format."""


class RunError(ToolwireError):
    """A stored run's tool or hook raised, or its workers kept failing."""

    kind: str | None = None
    """The name of the class of the exception that was raised on the worker, if one was."""


class RunCancelledError(RunError):
    """A stored run was cancelled or terminated."""


class ToolError(ToolwireError):
    """Raise this in a tool to give the model an error result instead of ending the run."""
