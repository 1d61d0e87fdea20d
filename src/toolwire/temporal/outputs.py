"""A structured answer on its way from the worker to a caller, who may not share its types."""

from typing import Any

from attrs import evolve

from toolwire.core.messages import Message
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.driver.output import answer_format, parse_answer
from toolwire.loop import RunState
from toolwire.providers.base import Model
from toolwire.runtime import jsonio
from toolwire.tools.output import offer_output


def plain_output(state: RunState, model: Model, request: Request[Any]) -> list[Any]:
    """Nothing, or the run's answer as JSON, with any strict conversion undone."""
    if (offer := answer_format(state, model, request)) is None:
        return []
    return [offer.unwrap(parse_answer(state, evolve(offer, load=lambda value: value)))]


def typed_output(value: object, output: Any) -> Any:
    """What `plain_output` gave, as the type `output`. Raises `OutputMismatchError`."""
    if output is None:
        return value
    offer = offer_output(output, None, always_strict=False)
    text = jsonio.dumps({offer.wrapper: value} if offer.wrapper else value)
    return offer.parse(Response(message=Message.assistant(text.decode())))
