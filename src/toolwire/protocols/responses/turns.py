"""Converts a conversation to Responses input items."""

from collections.abc import Sequence
from typing import Any

from attrs import evolve

from toolwire.core.compaction import TRANSCRIPT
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
from toolwire.protocols.encoding.draft import Draft, Scope, given
from toolwire.protocols.encoding.writing import write_messages
from toolwire.protocols.history.media import is_image
from toolwire.protocols.history.order import warn_of_final_reasoning
from toolwire.protocols.history.replay import restore, without_replay_key
from toolwire.protocols.responses import Quirk
from toolwire.runtime import UNSET, Unknown, structure
from toolwire.wire import openai_responses as wire


def turns(draft: Draft) -> Any:
    """The conversation. An assistant's message becomes the items that it was read from."""
    stored = draft.request.store is not False
    tools = draft.tools if "freeform_tool" in draft.traits else ()
    freeform = frozenset([tool.name for tool in tools if isinstance(tool, FreeformTool)])
    return write_messages(draft, _items, stored, freeform)


def _items(
    scope: Scope, group: Sequence[Message], stored: bool, freeform_tools: frozenset[str]
) -> list[wire.InputItem]:
    items: list[wire.InputItem] = []
    for message in group:
        if message.role == "assistant":
            items += _assistant(scope, message, stored)
        elif message.role == "tool":
            calls = {call.id: call for call in group[0].tool_calls}
            items += [_result(scope, result, calls, freeform_tools) for result in message.parts]
        else:
            items.append(_input_message(scope, message))
    return items


def _input_message(scope: Scope, message: Message) -> wire.InputMessage:
    content = [_part(scope, part) for part in message.parts]
    return wire.InputMessage(
        role="user" if message.role == "user" else "developer", content=content
    )


def _part(scope: Scope, part: Part) -> wire.InputPart:
    assert isinstance(part, (Text, Image, File))
    lowered = wire.InputText(text=part.text) if isinstance(part, Text) else _media(scope, part)
    if part.cache:
        lowered.prompt_cache_breakpoint = wire.CacheBreakpoint()
        if part.cache.ttl:
            scope.warn("A cache hint's ttl was left out: set it in prompt_cache_options.")
    return restore(scope, part, lowered)


def _media(scope: Scope, part: Image | File) -> wire.InputImage | wire.InputFile:
    inline = UNSET if part.data is None else part.data_url()
    if isinstance(part, File) and part.cite:
        scope.warn("cite was left out: Responses has no such setting for a file.")
    if isinstance(part, Image) or is_image(part):
        detail = part.detail if isinstance(part, Image) else None
        return wire.InputImage(
            image_url=part.url or inline, file_id=given(part.file_id), detail=detail or "auto"
        )
    return wire.InputFile(
        filename=part.name if inline else UNSET,
        file_data=inline,
        file_url=given(part.url),
        file_id=given(part.file_id),
    )


def _result(
    scope: Scope, result: Part, calls: dict[str, ToolCall], freeform_tools: frozenset[str]
) -> wire.CallOutput:
    assert isinstance(result, ToolResult)
    # If the call is in the history that the provider stored, go by the tool's type.
    call = calls.get(result.call_id)
    freeform = call.freeform if call else result.name in freeform_tools
    caller = call.replay.data.get("caller") if call and call.replay else None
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
            _part(scope, evolve(p, cache=hint)) for p, hint in zip(content, hints, strict=False)
        ]
    return wire.CallOutput(
        type="custom_tool_call_output" if freeform else "function_call_output",
        call_id=result.call_id,
        output=output or "",
        caller=caller or UNSET,
    )


def _assistant(scope: Scope, message: Message, stored: bool) -> list[wire.InputItem]:
    """The message's items. `stored`: the provider may have kept them, and know them by id."""
    items: list[wire.InputItem] = []
    keep_ids = True  # An item's id is refused without the reasoning item that came before it.
    texts: list[Text | Refusal] = []
    for part in message.parts:
        if texts and not (
            isinstance(part, (Text, Refusal)) and _identity(part) == _identity(texts[0])
        ):
            _add_message(scope, texts, items, keep_ids)
            texts = []
        if isinstance(part, (Text, Refusal)):
            texts.append(part)
        elif isinstance(part, ToolCall):
            items.append(_call(scope, part, keep_ids))
        elif isinstance(part, Reasoning) and part.replay:
            item = structure(part.replay.data, wire.ReasoningItem)
            if item.encrypted_content or item.content or (stored and item.id):
                items.append(item)
            else:
                keep_ids = False
                scope.warn("Reasoning that is neither stored nor encrypted was left out.")
        elif isinstance(part, HostedItem):
            items.append(Unknown(without_replay_key(part, TRANSCRIPT).replay.data))
        else:
            scope.warn("An assistant's images and files were left out of the history.")
    if texts:
        _add_message(scope, texts, items, keep_ids)
    # A reasoning item is refused without the item that followed it.
    while items and isinstance(items[-1], wire.ReasoningItem):
        warn_of_final_reasoning(scope)
        items.pop()
    return items


def _identity(part: Part) -> tuple[Any, Any]:
    """An item's id and phase. Neighbouring parts that share them were one item."""
    replay = getattr(part, "replay", None)
    return (replay.data.get("id"), replay.data.get("phase")) if replay else (None, None)


def _add_message(
    scope: Scope, texts: list[Text | Refusal], items: list[wire.InputItem], keep_ids: bool
) -> None:
    id, phase = _identity(texts[0])
    text = ""
    for part in texts:
        text += part.text
        if isinstance(part, Text) and part.cache:
            scope.warn("A cache hint on an assistant's text was left out: Responses takes none.")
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


def _call(scope: Scope, call: ToolCall, keep_ids: bool) -> wire.InputItem:
    item: wire.CustomToolCall | wire.FunctionCall
    if call.freeform:
        item = wire.CustomToolCall(call_id=call.id, name=call.name, input=call.raw_arguments)
    else:
        must_parse = Quirk.ARGUMENTS_MUST_PARSE in scope.target.quirks
        raw = arguments_json(call) if must_parse else call.raw_arguments
        item = wire.FunctionCall(call_id=call.id, name=call.name, arguments=raw)
    if call.replay:
        item.extra = dict(call.replay.data)
        kept_id = item.extra.pop("id", UNSET)
        item.id = kept_id if keep_ids else UNSET
    item.namespace = call.namespace or item.extra.pop("namespace", UNSET)
    return item
