"""Starts, fetches and cancels responses that the provider keeps."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from attrs import evolve

from toolwire.calls.attempts import Attempts
from toolwire.calls.sender import Sender
from toolwire.core import checks
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.errors import RequestError, ToolwireError
from toolwire.operations.parsing import parse
from toolwire.prepare.plan import Plan
from toolwire.prepare.policies import check_model
from toolwire.protocols.operation import Operation, ReadReply
from toolwire.protocols.responses import RESPONSES, background, is_background
from toolwire.providers.models import Model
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
    plan = None if request in ("", None) else sender.plan(model, request)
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
    checks.argument(make.__name__, "response_id", id, str, "a string")
    ended: list[Response[Any]] = []

    def read(data: Any, headers: Mapping[str, str]) -> Response[Any]:
        try:
            response = parse(sender, model, plan, data, headers)
        except ToolwireError as error:  # A response that failed or does not fit is billed too.
            note(data, error.partial)
            raise
        note(data, response)
        return response

    def note(data: Any, response: Response[Any] | None) -> None:
        if response and not response.running and isinstance(data, dict) and is_background(data):
            ended.append(response)

    with sender.tracer.operation(make.__name__, model) as span:
        try:
            span.record(response := await sender.perform(model, make(id, read), plan))
        finally:
            if ended and sender.is_first_charge(ended[-1]):
                await Attempts(sender, model).charge(ended[-1])
    return response
