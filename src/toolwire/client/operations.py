"""Sends a protocol's `Operation`, with the same retries, limits and errors as a chat call."""

from collections.abc import Mapping
from typing import TypeVar

from toolwire.client.prepare import extend_url
from toolwire.errors import DecodeError, ToolwireError
from toolwire.protocols.operation import Operation
from toolwire.providers.base import Provider
from toolwire.runtime import jsonio, unstructure
from toolwire.runtime.transport.auth import HttpRequest
from toolwire.runtime.transport.failures import parse_error_body, provider_error
from toolwire.runtime.transport.http import Transport

T = TypeVar("T")


async def perform(
    transport: Transport,
    provider: Provider,
    operation: Operation[T],
    *,
    prefix: str = "",
    headers: Mapping[str, str] | None = None,
) -> T:
    """Send an operation that is safe to repeat, and parse its reply. It is retried whole.

    Args:
        prefix: What comes between the provider's base URL and the operation's path.
        headers: The provider's and the caller's, which replace the operation's own.
    """
    url = extend_url(provider.base_url, prefix + operation.path, operation.query)
    body = None if operation.body is None else jsonio.dumps(unstructure(operation.body))
    sources = ({"content-type": "application/json"} if body else {}, operation.headers, headers)
    merged = {name.lower(): value for source in sources for name, value in (source or {}).items()}
    request = HttpRequest(operation.method, url, merged, body, provider.authenticate)
    budget = transport.budget()
    while True:
        try:
            async with await transport.send(request, budget.deadline) as reply:
                return _parsed(operation, await reply.read_all(), transport.limits.max_depth)
        except ToolwireError as error:
            if transport.connections.closed or not await budget.retry(error):
                raise


def _parsed(operation: Operation[T], body: bytes, max_depth: int) -> T:
    try:
        data = jsonio.loads(body, max_depth)
        if isinstance(data, dict) and data.get("error"):  # Some gateways fail with status 200.
            raise provider_error(data)
        return operation.parse(data)
    except DecodeError as error:
        error.body = parse_error_body(body)
        raise
