"""The channel for a background response, which goes on at the provider if we lose its stream."""

from contextlib import aclosing

from toolwire.calls.attempts import Attempts
from toolwire.calls.call import Reads, exchange, log
from toolwire.errors import ToolwireError, TransportError
from toolwire.prepare.plan import Plan, extend_url
from toolwire.protocols.decoding.reader import Reader
from toolwire.protocols.responses.background import Cursor, stored_path
from toolwire.runtime.transport.auth import HttpRequest
from toolwire.runtime.transport.retry import is_transient


async def resuming(plan: Plan, reader: Reader, attempts: Attempts, request: HttpRequest) -> Reads:
    """Stream a background response, resuming from its last event if the connection drops."""
    cursor = Cursor()
    reader.is_repeat = cursor.is_repeat
    while True:
        before = cursor.last
        try:
            async with aclosing(exchange(request, reader, attempts)) as reads:
                async for _ in reads:
                    yield
            return
        except ToolwireError as error:
            if reader.out.id is None:
                raise
            attempts.repeatable = True  # From here on, the response is only read.
            dropped = isinstance(error, TransportError) and is_transient(error)
            refused = getattr(error, "status", 200) >= 400
            if dropped and cursor.last > before:
                attempts.refill()
            # Without sequence numbers, there is no telling which events would be repeats.
            elif cursor.last < 0 or not (dropped or refused) or not await attempts.retry(error):
                error.should_retry = False  # A second POST would do the work twice.
                raise
        log.info("Resuming a background response after event %d", cursor.last)
        reader.restart()
        query = {**cursor.resume(), **(plan.draft.request.extra_query or {})}
        path = plan.model.route.prefix + stored_path(reader.out.id)
        request = plan.get(extend_url(plan.model.provider.base_url, path, query))
