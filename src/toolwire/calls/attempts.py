"""The attempts of one call. Each that the provider may bill gives a `Charge`."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias

from toolwire.core.charge import Charge
from toolwire.core.response import Response
from toolwire.errors import (
    ConfigurationError,
    ProviderError,
    RequestError,
    ToolwireError,
    TransportError,
)
from toolwire.providers.base import Model
from toolwire.runtime.transport.auth import HttpRequest
from toolwire.runtime.transport.reply import HttpReply
from toolwire.runtime.transport.retry import Budget

if TYPE_CHECKING:
    from toolwire.calls.sender import Sender

OnCharge: TypeAlias = Callable[[Charge], object]

_BYTES_PER_TOKEN = 4
# A large body is sampled for base64, since media has far fewer tokens than text of its size.
_SAMPLED_BYTES = 32 * 1024
_SAMPLES = 16
_BASE64 = re.compile(rb"[A-Za-z0-9+/]{128}")
_MEDIA_BYTES_PER_TOKEN = 400

_collectors: ContextVar[tuple[OnCharge, ...]] = ContextVar("collectors", default=())


@contextmanager
def collecting(collect: OnCharge) -> Iterator[None]:
    """Give `collect` the charges of every call that begins in this block, on any client."""
    token = _collectors.set((*_collectors.get(), collect))
    try:
        yield
    finally:
        _collectors.reset(token)


class Attempts(Budget):
    """Sends each attempt of one call, and accounts for it.

    Attributes:
        sent: The provider may have received the current attempt.
        listeners: Those who get its charges.
    """

    def __init__(self, sender: Sender, model: Model, *, repeatable: bool = True) -> None:
        self.transport = transport = sender.transport
        super().__init__(
            transport.max_retries,
            transport.backoff,
            transport.timeouts.total,
            repeatable=repeatable,
        )
        self.sent = False
        self.listeners = [*_collectors.get(), *filter(None, [sender.on_charge])]
        self._model = model
        self._body = b""

    async def enter(self, body: bytes | None) -> None:
        """Begin an attempt with this body."""
        self._body = body or self._body

    async def send(self, request: HttpRequest) -> HttpReply:
        """Make one attempt over HTTP, and give its successful reply."""
        await self.enter(request.body)
        return await self.transport.send(request, self.deadline, self.mark_sent)

    def mark_sent(self) -> None:
        """Note that the request is about to leave."""
        self.sent = True

    async def retry(self, error: ToolwireError) -> bool:
        return not self.transport.connections.closed and await super().retry(error)

    async def end(self, error: BaseException | None, read: Callable[[], Billed] | None) -> None:
        """End the current attempt.

        Args:
            read: Gives what has arrived of its reply. `None` for an operation that is free.
        """
        sent, self.sent = self.sent, False
        if not (sent and read and self.listeners):
            return
        response, complete = read()
        if response.running or (_was_refused(error) and not _has_begun(response)):
            return
        await self.charge(response, complete=complete)

    async def charge(self, response: Response[Any], *, complete: bool = True) -> None:
        """Tell the listeners what `response` used."""
        usage = response.usage
        written = usage.output_tokens
        if not (written and complete):
            calls = [call.raw_arguments for call in response.tool_calls]
            text = "".join([response.text, response.reasoning, response.refusal, *calls])
            written = max(written, estimate_tokens(text.encode(errors="replace")))
        charge = Charge(
            self._model.id,
            usage,
            response.cost,
            complete,
            provider=self._model.provider.name,
            reported_model=response.model,
            response_id=response.id,
            tokens=(usage.input_tokens or estimate_tokens(self._body)) + written,
        )
        for listener in self.listeners:
            if inspect.isawaitable(result := listener(charge)):
                await result


Billed: TypeAlias = tuple[Response[Any], bool]
"""A reply, and whether all of it arrived."""


def estimate_tokens(body: bytes) -> int:
    """About how many tokens a request's body, or a text, has."""
    size, media = len(body), 0
    if size > _SAMPLED_BYTES:
        step = size // _SAMPLES
        media = step * sum([bool(_BASE64.match(body, at)) for at in range(step // 2, size, step)])
    return -((media - size) // _BYTES_PER_TOKEN) + media // _MEDIA_BYTES_PER_TOKEN


def _was_refused(error: BaseException | None) -> bool:
    """Whether the request never arrived, or was answered with an error."""
    if isinstance(error, TransportError):
        return not error.sent
    return isinstance(error, ProviderError | RequestError | ConfigurationError)


def _has_begun(response: Response[Any]) -> bool:
    usage = response.usage
    return bool(response.id or response.message.parts or usage.input_tokens or usage.output_tokens)
