"""Sends a protocol's `Operation`, with the same retries, limits and errors as a chat call."""

from collections.abc import Mapping
from typing import TypeVar

from toolwire.client.prepare import extend_url
from toolwire.errors import DecodeError, ToolwireError
from toolwire.protocols.operation import Operation
from toolwire.providers.base import Model
from toolwire.runtime import jsonio, unstructure
from toolwire.runtime.transport.auth import HttpRequest
from toolwire.runtime.transport.failures import parse_error_body, provider_error
from toolwire.runtime.transport.http import Transport
from toolwire.runtime.transport.reply import HttpReply

T = TypeVar("T")


async def perform(
    transport: Transport,
    model: Model,
    operation: Operation[T],
    headers: Mapping[str, str] | None = None,
) -> T:
    """Send an operation that is safe to repeat, and parse its reply. It is retried whole.

    Args:
        headers: The provider's and the caller's, which replace the operation's own.
    """
    provider = model.provider
    url = extend_url(provider.base_url, model.route.prefix + operation.path, operation.query)
    body = None if operation.body is None else jsonio.dumps(unstructure(operation.body))
    sources = ({"content-type": "application/json"} if body else {}, operation.headers, headers)
    merged = {name.lower(): value for source in sources for name, value in (source or {}).items()}
    request = HttpRequest(operation.method, url, merged, body, provider.authenticate)
    budget = transport.budget()
    while True:
        try:
            async with await transport.send(request, budget.deadline) as reply:
                return await _parsed(operation, reply)
        except ToolwireError as error:
            if transport.connections.closed or not await budget.retry(error):
                raise


async def _parsed(operation: Operation[T], reply: HttpReply) -> T:
    body = await reply.read_all()
    try:
        data = jsonio.loads(body, reply.limits.max_depth)
        if isinstance(data, dict) and data.get("error"):  # Some gateways fail with status 200.
            raise provider_error(data)
        return operation.parse(data, reply.headers)
    except DecodeError as error:
        error.body = parse_error_body(body)
        raise
