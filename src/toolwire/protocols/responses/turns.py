"""Lowers a conversation to the items of Responses."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from attrs import evolve

from toolwire.core.definitions import FreeformTool
from toolwire.core.messages import Message
from toolwire.core.parts import (
    File,
    HostedItem,
    Image,
    Part,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
    ToolResult,
)
from toolwire.protocols.draft import Draft, given
from toolwire.protocols.history import arguments_json
from toolwire.protocols.responses import Quirk
from toolwire.runtime import UNSET, Unknown, structure
from toolwire.wire import openai_responses as wire


def turns(draft: Draft) -> Iterator[wire.InputItem]:
    """The conversation. An assistant's message becomes the items that it was read from."""
    freeform: set[str] = set()
    for message in draft.messages:
        if message.role == "assistant":
            freeform = {call.id for call in message.tool_calls if call.freeform}
            yield from _assistant(draft, message)
        elif message.role == "tool":
            for result in message.parts:
                assert isinstance(result, ToolResult)
                yield _result(draft, result, freeform)
        else:
            role = "user" if message.role == "user" else "developer"
            yield wire.InputMessage(
                role=role, content=[_part(draft, part) for part in message.parts]
            )


def _part(draft: Draft, part: Part) -> wire.InputPart:
    assert isinstance(part, Text | Image | File)
    hint = wire.CacheBreakpoint() if part.cache else UNSET
    if part.cache and part.cache.ttl:
        draft.warn("A cache hint's ttl was left out: set it in prompt_cache_options.")
    if isinstance(part, Text):
        return wire.InputText(text=part.text, prompt_cache_breakpoint=hint)
    inline = UNSET if part.data is None else part.data_url()
    if isinstance(part, Image):
        return wire.InputImage(
            image_url=part.url or inline,
            file_id=given(part.file_id),
            detail=part.detail or "auto",
            prompt_cache_breakpoint=hint,
        )
    if part.cite:
        draft.warn("cite was left out: Responses has no such setting for a file.")
    return wire.InputFile(
        filename=part.name if inline else UNSET,
        file_data=inline,
        file_url=given(part.url),
        file_id=given(part.file_id),
        prompt_cache_breakpoint=hint,
    )


def _result(draft: Draft, result: ToolResult, freeform: set[str]) -> wire.CallOutput:
    content = result.flagged_content()
    output: wire.InputContent
    if len(content) == 1 and isinstance(content[0], Text) and not result.cache:
        output = content[0].text
    else:
        hints = [None] * (len(content) - 1) + [result.cache]
        output = [
            _part(draft, evolve(p, cache=hint)) for p, hint in zip(content, hints, strict=False)
        ]
    # After `previous_response_id` the call is not in the history, and only its tool can tell.
    custom = result.call_id in freeform or (
        draft.request.previous_response_id is not None
        and any(isinstance(t, FreeformTool) and t.name == result.name for t in draft.tools)
    )
    return wire.CallOutput(
        type="custom_tool_call_output" if custom else "function_call_output",
        call_id=result.call_id,
        output=output or "",
    )


def _assistant(draft: Draft, message: Message) -> Iterator[wire.InputItem]:
    # An item's id is refused without the reasoning item that came before it.
    ids = True
    for said, parts in groupby(message.parts, _message_item):
        if said is not None:
            yield from _said(draft, list(parts), said, ids)
            continue
        for part in parts:
            if isinstance(part, ToolCall):
                yield _call(draft, part, ids)
            elif isinstance(part, Reasoning) and part.replay:
                item = structure(part.replay.data, wire.ReasoningItem)
                stored = item.id and draft.request.store is not False
                if item.encrypted_content or item.content or stored:
                    yield item
                else:
                    ids = False
                    draft.warn("Reasoning that is neither stored nor encrypted was left out.")
            elif isinstance(part, HostedItem):
                yield Unknown(part.replay.data)
            else:
                draft.warn("An assistant's images and files were left out of the history.")


def _message_item(part: Part) -> dict[str, Any] | None:
    """Neighbouring parts with the same id and phase were one item."""
    if not isinstance(part, Text | Refusal):
        return None
    data = part.replay.data if part.replay else {}
    return {key: data[key] for key in ("id", "phase") if key in data}


def _said(
    draft: Draft, parts: Sequence[Part], item: dict[str, Any], ids: bool
) -> Iterator[wire.InputItem]:
    said = [part for part in parts if isinstance(part, Text | Refusal)]
    phase = item.get("phase", UNSET)
    if Quirk.CACHE_BREAKPOINTS in draft.target.quirks and any(
        isinstance(part, Text) and part.cache for part in said
    ):
        draft.warn("A cache hint on an assistant's text was left out: Responses takes none there.")
    if ids and "id" in item:
        yield wire.OutputMessage(
            id=item["id"],
            role="assistant",
            status="completed",
            phase=phase,
            content=[_output_part(part) for part in said],
        )
    elif text := "".join([part.text for part in said]):
        yield wire.InputMessage(role="assistant", content=text, phase=phase)


def _output_part(part: Text | Refusal) -> wire.OutputPart:
    if isinstance(part, Refusal):
        return wire.OutputRefusal(refusal=part.text)
    annotations = [structure(citation.data, wire.Annotation) for citation in part.citations]
    return wire.OutputText(text=part.text, annotations=annotations, logprobs=[])


def _call(draft: Draft, call: ToolCall, ids: bool) -> wire.InputItem:
    extra = dict(call.replay.data) if call.replay else {}
    kept_id = extra.pop("id", UNSET)
    id, raw = kept_id if ids else UNSET, call.raw_arguments
    if call.freeform:
        return wire.CustomToolCall(id=id, call_id=call.id, name=call.name, input=raw, extra=extra)
    if Quirk.ARGUMENTS_MUST_PARSE in draft.target.quirks:
        raw = arguments_json(call)
    return wire.FunctionCall(id=id, call_id=call.id, name=call.name, arguments=raw, extra=extra)
