"""Starts, fetches and cancels responses that the provider keeps."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from attrs import evolve

from toolwire.calls.sender import Sender
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.errors import RequestError
from toolwire.operations.parsing import parse
from toolwire.prepare.plan import Plan
from toolwire.prepare.policies import check_model
from toolwire.protocols.operation import Operation, ReadReply
from toolwire.protocols.responses import RESPONSES, background
from toolwire.providers.base import Model
from toolwire.runtime.limits import check_amount


async def start(sender: Sender, model: Model, request: Request[Any]) -> Response[Any]:
    """What `Client.start` does."""
    _check(model)
    extra_body = {**(request.extra_body or {}), **background.BACKGROUND_FIELDS}
    return await sender.generate(model, evolve(request, extra_body=extra_body), stream=False)


async def retrieve(
    sender: Sender, model: Model, id: str, request: Request[Any] | str, poll: float | None
) -> Response[Any]:
    """What `Client.retrieve` does."""
    _check(model)
    if poll is not None:
        check_amount("poll", poll, "seconds")
    plan = sender.plan(model, request) if request else None
    while True:
        response = await _send(sender, model, background.retrieve, id, plan)
        if poll is None or not response.running:
            return response
        await asyncio.sleep(poll)


async def cancel(sender: Sender, model: Model, id: str) -> Response[Any]:
    """What `Client.cancel` does."""
    _check(model)
    return await _send(sender, model, background.cancel, id, None)


def _check(model: Model) -> None:
    check_model(model)
    if model.protocol.name != RESPONSES.name:
        raise RequestError(f"Background responses need Responses, not {model.protocol.name}.")


async def _send(
    sender: Sender,
    model: Model,
    make: Callable[[str, ReadReply], Operation[Response[Any]]],
    id: str,
    plan: Plan | None,
) -> Response[Any]:
    operation = make(id, partial(parse, sender, model, plan))
    with sender.tracer.operation(make.__name__, model) as span:
        span.record(response := await sender.perform(model, operation, plan))
    return response
