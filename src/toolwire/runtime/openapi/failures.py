"""Classes an API's errors by status alone, since its wording is not a model provider's."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from toolwire.errors import (
    AuthenticationError,
    ProviderError,
    QuotaError,
    RateLimitError,
    ServerError,
)
from toolwire.runtime.transport.failures import provider_error

_CLASSES: dict[int, type[ProviderError]] = {
    HTTPStatus.UNAUTHORIZED: AuthenticationError,
    HTTPStatus.PAYMENT_REQUIRED: QuotaError,
    HTTPStatus.FORBIDDEN: AuthenticationError,
    HTTPStatus.TOO_MANY_REQUESTS: RateLimitError,
}


def api_error(
    body: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> ProviderError:
    """The error that `body` describes. Leave `status` out for one inside a stream."""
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
