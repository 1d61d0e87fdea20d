"""The attempts of one call: each passes the gate, and gives a `Charge` if it may be billed."""

from __future__ import annotations

import asyncio
import inspect
import math
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from attrs import evolve

from toolwire.calls.pacing import Ticket
from toolwire.core.charge import Charge
from toolwire.core.response import Response
from toolwire.errors import (
    ConfigurationError,
    ProviderError,
    RateLimitError,
    RequestError,
    ToolwireError,
    TransportError,
)
from toolwire.providers.models import Model
from toolwire.runtime.transport.auth import HttpRequest
from toolwire.runtime.transport.reply import HttpReply, timed_out
from toolwire.runtime.transport.retry import Budget

if TYPE_CHECKING:
    from toolwire.calls.sender import Sender

T = TypeVar("T")

Receive: TypeAlias = Callable[[HttpReply], Awaitable[T]]
OnCharge: TypeAlias = Callable[[Charge], object]

_FREE_RETRIES = 16  # After a 429 that the client's other calls brought about.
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
    """Sends each attempt of one call. `end` must follow every `send` or `enter`.

    Args:
        headers: The call's own, which may hold another key than the provider's.
        max_output: The most tokens that a reply can have, if that is known.
        is_free: The operation uses no tokens, and its rate-limit headers are not the model's.

    Attributes:
        sent: The provider may have received the current attempt.
        listeners: Those who get its charges.
        times_the_wait: Waiting in line counts towards the deadline.
    """

    def __init__(
        self,
        sender: Sender,
        model: Model,
        headers: Mapping[str, str] | None = None,
        *,
        repeatable: bool = True,
        max_output: int | None = 0,
        is_free: bool = True,
    ) -> None:
        self.transport = transport = sender.transport
        super().__init__(
            transport.max_retries,
            transport.backoff,
            transport.timeouts.total,
            repeatable=repeatable,
        )
        self.sent = False
        self.times_the_wait = True
        self.listeners = [*_collectors.get(), *filter(None, [sender.on_charge])]
        self._finish = sender.finish
        self._model = model
        self._gate = sender.gate(model, headers or {})
        self._place = self._gate.next_place()
        self._ticket: Ticket | None = None
        self._max_output = max_output
        self._is_free = is_free
        self._input_tokens = 0
        self._free_retries = _FREE_RETRIES if transport.max_retries else 0

    async def enter(self, body: bytes | None) -> None:
        """Wait for the turn of an attempt with this body."""
        gate = self._gate
        if self._ticket:  # A background response is being resumed.
            gate.release(self._ticket)
        if body and not self._is_free:
            self._input_tokens = estimate_tokens(body)
            self._ticket = gate.ticket(self._input_tokens, self._max_output)
        else:
            self._ticket = gate.ticket(0, 0)
        if self.transport.connections.closed or not (turn := gate.enter(self._ticket, self._place)):
            return
        if not self.times_the_wait:
            clock = asyncio.get_running_loop().time
            left = self.deadline - clock()
            await turn
            self.deadline = clock() + left
            return
        try:
            async with asyncio.timeout_at(None if self.deadline == math.inf else self.deadline):
                await turn
        except TimeoutError:
            error = timed_out(None, self.deadline)
            error.sent = False
            error.add_note("It was waiting for its turn under the model's rate limit.")
            raise error from None

    async def send(self, request: HttpRequest) -> HttpReply:
        """Make one attempt over HTTP, and give its successful reply."""
        await self.enter(request.body)
        reply = await self.transport.send(request, self.deadline, self.mark_sent)
        self.mark_answered(reply.headers)
        # Not at `end`: the consumer of a stream may make a call of its own before that.
        assert self._ticket
        reply.when_received(partial(self._gate.release, self._ticket))
        return reply

    async def once(
        self, request: HttpRequest, receive: Receive[T], read: Callable[[], Billed] | None = None
    ) -> T:
        """Make one whole attempt, and give what `receive` makes of its successful reply."""
        try:
            async with await self.send(request) as reply:
                result = await receive(reply)
        except BaseException as error:
            await self.end(error, read)
            raise
        await self.end(None, read)
        return result

    async def call(
        self, request: HttpRequest, receive: Receive[T], read: Callable[[], Billed] | None = None
    ) -> T:
        """`once`, with retries."""
        while True:
            try:
                return await self.once(request, receive, read)
            except ToolwireError as error:
                if not await self.retry(error):
                    raise

    async def download(self, request: HttpRequest) -> AsyncGenerator[bytes, None]:
        """A reply's body in pieces. It is asked for again only if none has been yielded."""
        has_begun = False
        while True:
            try:
                async with await self.send(request) as reply:
                    while chunk := await reply.read():
                        has_begun = True
                        yield chunk
            except BaseException as error:
                await self.end(error, None)
                if has_begun or not (isinstance(error, ToolwireError) and await self.retry(error)):
                    raise
            else:
                await self.end(None, None)
                return

    def mark_sent(self) -> None:
        """Note that the request is about to leave."""
        self.sent = True

    def mark_answered(self, headers: Mapping[str, str]) -> None:
        """Note that a successful reply has begun."""
        assert self._ticket
        self._gate.answered(self._ticket, {} if self._is_free else headers)

    async def retry(self, error: ToolwireError) -> bool:
        if self.transport.connections.closed:
            return False
        if not isinstance(error, RateLimitError):
            return await super().retry(error)
        is_free = self._gate.is_crowded and self._free_retries > 0
        self._free_retries -= is_free
        if (delay := self.take_retry(error, is_free=is_free)) is None:
            return False
        # Otherwise the gate is paused for long enough, and the call keeps its place in line.
        if self._ticket or (error.retry_after is None and not is_free):
            await asyncio.sleep(delay)
        return True

    async def end(self, error: BaseException | None, read: Callable[[], Billed] | None) -> None:
        """End the current attempt.

        Args:
            read: Gives what has arrived of its reply. `None` for an operation that is free.
        """
        gate, ticket, sent = self._gate, self._ticket, self.sent
        self._ticket, self.sent = None, False
        if ticket is None:
            return
        was_admitted = ticket.time > 0
        if isinstance(error, RateLimitError):
            gate.refused(ticket, error, {} if self._is_free else error.headers)
        gate.release(ticket)
        billed = read() if sent and read else None
        if billed and error and _was_refused(error) and not _has_begun(billed[0]):
            billed = None
        if billed is None:
            if was_admitted:
                gate.settle(ticket, None)
            return
        response, complete = billed
        if complete:
            gate.settle(ticket, response.usage)
        if self.listeners and not response.running:
            await self.charge(response, complete=complete)

    async def charge(self, response: Response[Any], *, complete: bool = True) -> None:
        """Tell the listeners what `response` used."""
        usage = response.usage
        read, written = usage.input_tokens or self._input_tokens, usage.output_tokens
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
            estimate=None if complete else evolve(usage, input_tokens=read, output_tokens=written),
            tokens=read + written,
        )
        for listener in self.listeners:
            if inspect.isawaitable(result := listener(charge)):
                await self._finish(result)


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
