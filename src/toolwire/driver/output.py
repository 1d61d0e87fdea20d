"""A finished run's typed answer. A state does not store it, so it is parsed again."""

from typing import TYPE_CHECKING, Any

from attrs import evolve

from toolwire.core.messages import Message
from toolwire.core.request import Request
from toolwire.loop import RunState
from toolwire.providers.models import Model

if TYPE_CHECKING:
    from toolwire.tools.output import OutputOffer


def answer_format(state: RunState, model: Model, request: Request[Any]) -> "OutputOffer | None":
    """The format that the answer was asked for in; `None` if the run has no typed answer."""
    if state.stop_reason != "done" or request.output is None or not state.steps:
        return None
    from toolwire.tools.output import offer_output

    always = model.protocol.always_strict_output
    return offer_output(request.output, model.target.dialect, always_strict=always)


def parse_answer(state: RunState, offer: "OutputOffer") -> Any:
    """The value in the last turn, including what came before a pause in it."""
    whole = state.steps[-1].response
    if earlier_text := state.progress.text.removesuffix(whole.text):
        whole = evolve(whole, message=Message.assistant(earlier_text, whole.message.parts))
    return offer.parse(whole)


def with_output(state: RunState, output: object) -> RunState:
    """`state`, with `output` as that of its last reply."""
    last = state.steps[-1]
    answered = evolve(last, response=evolve(last.response, outputs=(output,)))
    return evolve(state, steps=(*state.steps[:-1], answered))
