"""Channels send a request and feed its reply to a `Reader`, yielding after every read."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import TypeAlias

from attrs import evolve

from toolwire.calls.replies import note_headers
from toolwire.core.definitions import HostedTool
from toolwire.errors import ToolwireError, TransportError
from toolwire.prepare.plan import Plan, extend_url
from toolwire.protocols.decoding.reader import Reader
from toolwire.runtime.transport.auth import HttpRequest
from toolwire.runtime.transport.http import Transport
from toolwire.runtime.transport.retry import Budget, is_transient, log

Reads: TypeAlias = AsyncGenerator[None, None]
Channel: TypeAlias = Callable[[Transport, Plan, Reader, Budget], Reads]


def over_http(transport: Transport, plan: Plan, reader: Reader, budget: Budget) -> Reads:
    """Post the prepared request."""
    request = plan.post()
    # A connection that seems stale may have carried the request, so a resend must use a retry.
    if creates_something(plan) or offers_hosted_tools(plan):
        request = evolve(request, repeatable=False)
    if plan.prepared.body.get("background") and plan.draft.stream:
        return resuming(transport, plan, reader, budget, request)
    return exchange(transport, request, reader, budget)


def creates_something(plan: Plan) -> bool:
    """Whether the call starts a background response, or adds a turn to a stored conversation."""
    return any(plan.prepared.body.get(key) for key in ("background", "conversation"))


def offers_hosted_tools(plan: Plan) -> bool:
    """Whether the provider may run tools of its own while it answers."""
    hosted = any(isinstance(tool, HostedTool) for tool in plan.draft.request.tools)
    return hosted or any(key in plan.draft.overrides for key in ("tools", "mcp_servers"))


async def exchange(
    transport: Transport, request: HttpRequest, reader: Reader, budget: Budget
) -> Reads:
    """Send one request, and read its reply."""
    async with await transport.send(request, budget.deadline) as reply:
        note_headers(reader, reply.headers)
        while chunk := await reply.read():
            reader.feed(chunk)
            if reader.out.done:
                break
            yield
        reader.close()
        await reply.drain()


async def resuming(
    transport: Transport, plan: Plan, reader: Reader, budget: Budget, request: HttpRequest
) -> Reads:
    """Stream a background response, resuming from its last event if the connection drops."""
    from toolwire.protocols.responses.operations import stored_path

    reader.resumable = True
    while True:
        before = reader.cursor
        try:
            async with aclosing(exchange(transport, request, reader, budget)) as reads:
                async for _ in reads:
                    yield
            return
        except ToolwireError as error:
            if reader.out.id is None:
                raise
            budget.repeatable = True  # From here on, the response is only read.
            dropped = isinstance(error, TransportError) and is_transient(error)
            refused = getattr(error, "status", 200) >= 400
            if dropped and reader.cursor > before:
                budget.refill()
            # Without sequence numbers, there is no telling which events would be repeats.
            elif reader.cursor < 0 or not (dropped or refused) or not await budget.retry(error):
                error.should_retry = False  # A second POST would do the work twice.
                raise
        log.info("Resuming a background response after event %d", reader.cursor)
        reader.resume()
        query = {"stream": "true", "starting_after": str(reader.cursor)}
        query |= plan.draft.request.extra_query or {}
        path = plan.model.route.prefix + stored_path(reader.out.id)
        request = plan.get(extend_url(plan.model.provider.base_url, path, query))
