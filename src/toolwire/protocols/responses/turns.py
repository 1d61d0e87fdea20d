"""Converts a conversation to Responses input items."""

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
from toolwire.protocols.arguments import arguments_json
from toolwire.protocols.encoding.draft import Draft, given
from toolwire.protocols.importing.kept import restore
from toolwire.protocols.responses import Quirk
from toolwire.runtime import UNSET, Unknown, structure
from toolwire.wire import openai_responses as wire


def turns(draft: Draft) -> list[wire.InputItem]:
    """The conversation. An assistant's message becomes the items that it was read from."""
    items: list[wire.InputItem] = []
    freeform: set[str] = set()
    for message in draft.messages:
        if message.role == "assistant":
            _assistant(draft, message, items, freeform)
        elif message.role == "tool":
            for result in message.parts:
                assert isinstance(result, ToolResult)
                items.append(_result(draft, result, freeform))
        else:
            role = "user" if message.role == "user" else "developer"
            content = [_part(draft, part) for part in message.parts]
            items.append(wire.InputMessage(role=role, content=content))
    return items


def _part(draft: Draft, part: Part) -> wire.InputPart:
    assert isinstance(part, (Text, Image, File))
    lowered = wire.InputText(text=part.text) if isinstance(part, Text) else _media(draft, part)
    if part.cache:
        lowered.prompt_cache_breakpoint = wire.CacheBreakpoint()
        if part.cache.ttl:
            draft.warn("A cache hint's ttl was left out: set it in prompt_cache_options.")
    return restore(draft, part, lowered)


def _media(draft: Draft, part: Image | File) -> wire.InputImage | wire.InputFile:
    inline = UNSET if part.data is None else part.data_url()
    if isinstance(part, Image):
        return wire.InputImage(
            image_url=part.url or inline, file_id=given(part.file_id), detail=part.detail or "auto"
        )
    if part.cite:
        draft.warn("cite was left out: Responses has no such setting for a file.")
    return wire.InputFile(
        filename=part.name if inline else UNSET,
        file_data=inline,
        file_url=given(part.url),
        file_id=given(part.file_id),
    )


def _result(draft: Draft, result: ToolResult, freeform: set[str]) -> wire.CallOutput:
    content = result.flagged_content()
    output: wire.InputContent
    if (
        len(content) == 1
        and isinstance(content[0], Text)
        and not (result.cache or content[0].replay)
    ):
        output = content[0].text
    else:
        hints = [None] * (len(content) - 1) + [result.cache]
        output = [
            _part(draft, evolve(p, cache=hint)) for p, hint in zip(content, hints, strict=False)
        ]
    # With `previous_response_id` the call is not in the history, so go by the tool's type.
    custom = result.call_id in freeform or (
        draft.request.previous_response_id is not None
        and any(isinstance(t, FreeformTool) and t.name == result.name for t in draft.tools)
    )
    return wire.CallOutput(
        type="custom_tool_call_output" if custom else "function_call_output",
        call_id=result.call_id,
        output=output or "",
    )


def _assistant(
    draft: Draft, message: Message, items: list[wire.InputItem], freeform: set[str]
) -> None:
    """Add the message's items, and leave in `freeform` the ids of its freeform calls."""
    freeform.clear()
    keep_ids = True  # An item's id is refused without the reasoning item that came before it.
    texts: list[Text | Refusal] = []
    for part in message.parts:
        if texts and not (
            isinstance(part, (Text, Refusal)) and _identity(part) == _identity(texts[0])
        ):
            _add_message(draft, texts, items, keep_ids)
            texts = []
        if isinstance(part, (Text, Refusal)):
            texts.append(part)
        elif isinstance(part, ToolCall):
            items.append(_call(draft, part, keep_ids))
            if part.freeform:
                freeform.add(part.id)
        elif isinstance(part, Reasoning) and part.replay:
            item = structure(part.replay.data, wire.ReasoningItem)
            stored = item.id and draft.request.store is not False
            if item.encrypted_content or item.content or stored:
                items.append(item)
            else:
                keep_ids = False
                draft.warn("Reasoning that is neither stored nor encrypted was left out.")
        elif isinstance(part, HostedItem):
            items.append(Unknown(part.replay.data))
        else:
            draft.warn("An assistant's images and files were left out of the history.")
    if texts:
        _add_message(draft, texts, items, keep_ids)


def _identity(part: Part) -> tuple[Any, Any]:
    """An item's id and phase. Neighbouring parts that share them were one item."""
    replay = getattr(part, "replay", None)
    return (replay.data.get("id"), replay.data.get("phase")) if replay else (None, None)


def _add_message(
    draft: Draft, texts: list[Text | Refusal], items: list[wire.InputItem], keep_ids: bool
) -> None:
    id, phase = _identity(texts[0])
    text = ""
    for part in texts:
        text += part.text
        if isinstance(part, Text) and part.cache:
            draft.warn("A cache hint on an assistant's text was left out: Responses takes none.")
    if keep_ids and id:
        content = [_output_part(part) for part in texts]
        items.append(
            wire.OutputMessage(
                id=id, role="assistant", status="completed", phase=phase or UNSET, content=content
            )
        )
    elif text:
        items.append(wire.InputMessage(role="assistant", content=text, phase=phase or UNSET))


def _output_part(part: Text | Refusal) -> wire.OutputPart:
    if isinstance(part, Refusal):
        return wire.OutputRefusal(refusal=part.text)
    annotations = [structure(citation.data, wire.Annotation) for citation in part.citations]
    return wire.OutputText(text=part.text, annotations=annotations, logprobs=[])


def _call(draft: Draft, call: ToolCall, keep_ids: bool) -> wire.InputItem:
    item: wire.CustomToolCall | wire.FunctionCall
    if call.freeform:
        item = wire.CustomToolCall(call_id=call.id, name=call.name, input=call.raw_arguments)
    else:
        must_parse = Quirk.ARGUMENTS_MUST_PARSE in draft.target.quirks
        raw = arguments_json(call) if must_parse else call.raw_arguments
        item = wire.FunctionCall(call_id=call.id, name=call.name, arguments=raw)
    if call.replay:
        item.extra = dict(call.replay.data)
        kept_id = item.extra.pop("id", UNSET)
        item.id = kept_id if keep_ids else UNSET
    return item
