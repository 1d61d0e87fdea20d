"""What a transport knows about one request and the SDK does not pass on.

The SDK reports most failures as one generic JSON-RPC error, and some not at all. It does send each
message in the context of its caller, so our transports find the caller's `Exchange` in a context
variable. They record there whether the request left, and can end it with a specific error.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from anyio import CancelScope
from attrs import define, field

from toolwire.errors import TransportError
from toolwire.tools import ToolContext
from toolwire.tools.deadlines import Deadline, enclosing_deadlines


class SessionLostError(TransportError):
    """The session had ended before the request, which can be sent again in a new one."""

    sent = False


@define(eq=False)
class Exchange:
    """One request, from the call into the SDK until its outcome.

    Attributes:
        sent: Whether the server may have acted on it.
        asked: The server has replied by asking for more input.
        over: Its caller no longer waits, so it must not be sent any more.
        status: The HTTP status of the latest response.
        context: That of the tool call, if the request is one.
        deadlines: The caller's timeouts, which are paused while a person is asked something.
    """

    context: ToolContext | None = None
    deadlines: tuple[Deadline, ...] = field(factory=enclosing_deadlines)
    scope: CancelScope = field(factory=CancelScope)
    sent: bool = False
    asked: bool = False
    over: bool = False
    status: int | None = None
    error: Exception | None = None

    def abort(self, error: Exception) -> None:
        """Stop the caller's wait, and raise `error` there."""
        if not self.over:
            self.error, self.over = error, True
            self.scope.cancel()


EXCHANGE = "toolwire.exchange"
"""The key under which an HTTP request's `extensions` have its `Exchange`."""

current_exchange: ContextVar[Exchange] = ContextVar("toolwire.mcp.exchange")


@contextmanager
def exchanging(exchange: Exchange) -> Iterator[None]:
    """Make the block's requests part of `exchange`."""
    token = current_exchange.set(exchange)
    try:
        with exchange.scope:
            yield
    except Exception:
        if exchange.error is None:  # Otherwise this is the SDK's vaguer report of the same failure.
            raise
    finally:
        exchange.over = True
        current_exchange.reset(token)
    if exchange.error:
        raise exchange.error
