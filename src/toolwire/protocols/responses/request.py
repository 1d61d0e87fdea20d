"""Builds the request body for Responses."""

import re

from toolwire.core.messages import Message
from toolwire.protocols.base import Lowered
from toolwire.protocols.encoding.draft import Draft, given
from toolwire.protocols.encoding.settings import fit_settings
from toolwire.protocols.encoding.writing import written
from toolwire.protocols.history import order
from toolwire.protocols.history.caching import MAX_CACHE_HINTS, place_cache_hints
from toolwire.protocols.history.repair import repair_history
from toolwire.protocols.history.rules import Rules
from toolwire.protocols.responses import RESPONSES, Quirk
from toolwire.protocols.responses.tools import imply_namespaces, tool_choice, tools
from toolwire.protocols.responses.turns import turns
from toolwire.runtime import UNSET, Unset
from toolwire.wire import openai_responses as wire

OPTIONS = wire.ResponsesOptions

_CALL_ID = re.compile(r".{1,64}")
_RULES = Rules(
    call_id=lambda target: _CALL_ID,
    name_length=RESPONSES.max_name_length,
    sendable=order.without_blank_text,
)


def lower(draft: Draft) -> Lowered:
    """The body of `POST /responses`."""
    if draft.stop and draft.override("conversation"):
        # The reader cuts the text at a stop sequence, but cannot cut the provider's copy.
        raise draft.cannot_take("stop in a stored conversation; send the history yourself")
    draft.leave_out("top_k", "seed", "cache_tools")
    fit_settings(draft)
    request = draft.request
    draft.cache_tools = None
    repair_history(draft, _RULES)
    imply_namespaces(draft)
    order.drop_blank_system_text(draft)
    order.separate_user_from_results(draft)
    order.mend_ending(draft)
    cap = MAX_CACHE_HINTS if Quirk.CACHE_BREAKPOINTS in draft.target.quirks else 0
    place_cache_hints(draft, cap, automatic=False)
    if _system_as_message(draft):
        draft.messages.insert(0, Message.system(draft.system))
        draft.system = []
    effort = request.reasoning_effort
    body = wire.CreateResponse(
        model=draft.target.model,
        instructions="\n\n".join(text.text for text in draft.system) or UNSET,
        input=turns(draft),
        tools=written(tools(draft)),
        tool_choice=tool_choice(draft),
        parallel_tool_calls=given(request.parallel_tool_calls),
        text=_output_format(draft),
        max_output_tokens=given(request.max_tokens),
        temperature=given(request.temperature),
        top_p=given(request.top_p),
        reasoning=wire.ReasoningOptions(effort=effort) if effort else UNSET,
        prompt_cache_key=given(request.prompt_cache_key),
        previous_response_id=given(request.previous_response_id),
        store=given(request.store),
        stream=draft.stream or UNSET,
    )
    return Lowered("/responses", body)


def _system_as_message(draft: Draft) -> bool:
    """`instructions` cannot carry a cache hint, and some models never cache them."""
    # A message would be stored, and so be repeated each time that stored history is continued.
    uncached = not (draft.target.profile.caches_instructions or draft.continues_stored_history)
    return any(uncached or text.cache for text in draft.system)


def _output_format(draft: Draft) -> wire.TextOptions | Unset:
    if (output := draft.output) is None or not draft.sends_output:
        return UNSET
    return wire.TextOptions(
        format=wire.JsonSchemaFormat(
            name=output.name,
            description=given(output.description),
            schema=output.schema,
            strict=given(output.strict),
        )
    )
