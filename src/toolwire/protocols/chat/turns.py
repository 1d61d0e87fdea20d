"""Converts a conversation to Chat Completions messages."""

from collections.abc import Sequence
from typing import Any

from attrs import evolve

from toolwire.core.messages import Message
from toolwire.core.parts import (
    CacheHint,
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
from toolwire.protocols.chat import Quirk
from toolwire.protocols.chat.reasoning import echo
from toolwire.protocols.chat.rules import adapt_turns, file_kind
from toolwire.protocols.encoding.draft import Draft, Scope, given
from toolwire.protocols.encoding.writing import (
    Joins,
    write_messages,
)
from toolwire.protocols.history import order
from toolwire.protocols.history.caching import MAX_CACHE_HINTS, place_cache_hints
from toolwire.protocols.history.media import warn_of_assistant_media
from toolwire.protocols.history.replay import restore
from toolwire.runtime import UNSET, Unknown, Unset, structure
from toolwire.wire import openai_chat as wire

_AUDIO_FORMATS = {"mpeg": "mp3", "x-wav": "wav", "wave": "wav", "vnd.wave": "wav"}


def turns(draft: Draft) -> Any:
    """Convert the system text and messages. May clear or set `draft.cache_tools`."""
    quirks, profile = draft.target.quirks, draft.target.profile
    adapt_turns(draft)
    if Quirk.CACHE_CONTROL in quirks:
        place_cache_hints(draft, MAX_CACHE_HINTS)
    else:
        if draft.tools:
            draft.leave_out("cache_tools")
        draft.cache_tools = None
        cap = MAX_CACHE_HINTS if Quirk.CACHE_BREAKPOINTS in quirks else 0
        place_cache_hints(draft, cap, automatic=False)

    if draft.system:
        draft.messages.insert(0, Message.system(draft.system))
    apart = not profile.user_after_tool
    joins: Joins = [("tool", "user")] if apart else ()
    return write_messages(draft, _group, bool(draft.tools), apart, joins=joins)


def _group(
    scope: Scope, group: Sequence[Message], has_tools: bool, results_apart: bool
) -> list[wire.Message]:
    lowered: list[wire.Message] = []
    for message in group:
        for turn in _turns(scope, message, has_tools):
            if results_apart and turn.role == "user" and lowered and lowered[-1].role == "tool":
                order.warn_of_separation(scope)
                lowered.append(wire.Message(role="assistant", content=order.ACKNOWLEDGED))
            lowered.append(turn)
    return lowered


def cache_control(hint: CacheHint | None) -> wire.CacheControl | Unset:
    """A hint as OpenRouter takes it."""
    return wire.CacheControl(ttl=given(hint.ttl)) if hint else UNSET


def _turns(scope: Scope, message: Message, has_tools: bool) -> list[wire.Message]:
    if message.role == "assistant":
        return _assistant(scope, message, has_tools)
    if message.role == "tool":
        return _results(scope, message)
    separator = "\n\n" if message.role == "system" else None
    return [wire.Message(role=message.role, content=_content(scope, message.parts, separator))]


# Content


def _content(scope: Scope, parts: Sequence[Part], separator: str | None) -> str | list[wire.Part]:
    """Use a plain string if possible, since every server accepts one.

    Several texts are joined with `separator`, or stay separate parts if it is `None`.
    """
    if len(parts) == 1 and isinstance(only := parts[0], Text) and not (only.cache or only.replay):
        return only.text
    plain = [part.text for part in parts if isinstance(part, Text) and not part.cache]
    if len(plain) == len(parts) and separator is not None:
        return separator.join(plain)
    return [_part(scope, part) for part in parts]


def _part(scope: Scope, part: Part) -> wire.Part:
    if isinstance(part, HostedItem):
        return structure(part.replay.data, wire.Part)
    assert isinstance(part, Text | Image | File)
    if isinstance(part, Text):
        lowered = wire.Part(type="text", text=part.text)
    else:
        lowered = _image(part) if isinstance(part, Image) else _file(scope, part)
    if Quirk.CACHE_CONTROL in scope.target.quirks:
        lowered.cache_control = cache_control(part.cache)
    elif part.cache:
        lowered.prompt_cache_breakpoint = wire.CacheBreakpoint()
        if part.cache.ttl:
            scope.warn("A cache hint's ttl was left out: set it in prompt_cache_options.")
    restored = restore(scope, part, lowered)
    return wire.Part(extra=restored.data) if isinstance(restored, Unknown) else restored


def _image(image: Image) -> wire.Part:
    source = wire.MediaUrl(url=image.url or image.data_url(), detail=given(image.detail))
    return wire.Part(type="image_url", image_url=source)


def _file(scope: Scope, file: File) -> wire.Part:
    if file.cite:
        scope.warn("cite was left out: Chat Completions has no such setting for a file.")
    match file_kind(file):
        case "text":
            return wire.Part(type="text", text=f"File {file.name}:\n{file.as_text()}")
        case "audio":
            subtype = file.bare_type.partition("/")[2]
            audio = wire.Audio(data=file.base64(), format=_AUDIO_FORMATS.get(subtype, subtype))
            return wire.Part(type="input_audio", input_audio=audio)
        case "video":
            video = wire.MediaUrl(url=file.url or file.data_url())
            return wire.Part(type="video_url", video_url=video)
        case "image":
            return _image(Image(file.data, file.media_type, url=file.url))
    return _document(scope, evolve(file, media_type=file.bare_type or None))


def _document(scope: Scope, file: File) -> wire.Part:
    if Quirk.DOCUMENT_URLS in scope.target.quirks:
        if file.file_id is not None:
            return wire.Part(type="file", file_id=file.file_id)
        return wire.Part(type="document_url", document_url=file.url or file.data_url())
    if file.file_id is not None:
        return wire.Part(type="file", file=wire.File(file_id=file.file_id))
    inline = wire.File(filename=file.name, file_data=file.url or file.data_url())
    return wire.Part(type="file", file=inline)


# Tool results


def _results(scope: Scope, message: Message) -> list[wire.Message]:
    """A tool message holds only text, so media follow all the results, in a user's turn."""
    lowered: list[wire.Message] = []
    moved: list[Part] = []
    for result in message.parts:
        assert isinstance(result, ToolResult)
        lines, media = [], []
        for part in result.flagged_content():
            if isinstance(part, Text):
                lines.append(part.text)
            else:
                media.append(evolve(part, cache=None))
        if media:
            lines.append("(Attachments follow in the next user message.)")
            moved += [Text(f"Attachments from {result.name}, call {result.call_id}:"), *media]
        text = "\n".join(lines)
        content = [_part(scope, Text(text, cache=result.cache))] if result.cache else text
        lowered.append(wire.Message(role="tool", tool_call_id=result.call_id, content=content))
    if moved:
        lowered.append(wire.Message(role="user", content=_content(scope, moved, None)))
    return lowered


# The assistant's turns


def _assistant(scope: Scope, message: Message, has_tools: bool) -> list[wire.Message]:
    quirks = scope.target.quirks
    turn = wire.Message(role="assistant")
    content: list[Part] = []
    calls: list[wire.ToolCall] = []
    reasoning: list[Reasoning] = []
    for part in message.parts:
        if isinstance(part, (Text, Refusal)):
            content.append(part if isinstance(part, Text) else Text(part.text))
        elif isinstance(part, ToolCall):
            calls.append(_call(scope, part))
        elif isinstance(part, Reasoning):
            reasoning.append(part)
        elif not isinstance(part, HostedItem):
            warn_of_assistant_media(scope)
        elif part.kind == "audio":
            turn.audio = wire.Audio(id=part.replay.data.get("id"))
        else:
            content.append(part)
    turn.content = _content(scope, content, "") if content else ""
    turn.tool_calls = calls or UNSET
    if reasoning:
        echo(reasoning, turn)
    if scope.target.profile.reasoning_required and (calls or has_tools):
        turn.reasoning_content = turn.reasoning_content or ""
    if not turn.content and (calls or turn.audio):
        turn.content = "" if Quirk.CONTENT_REQUIRED in quirks else None
    return [turn] if content or calls or turn.audio else []


def _call(scope: Scope, call: ToolCall) -> wire.ToolCall:
    extra = call.replay.data.get("extra_content", UNSET) if call.replay else UNSET
    must_parse = Quirk.ARGUMENTS_MUST_PARSE in scope.target.quirks
    # A server that parses arguments may lack custom calls, so send one only if it issued it.
    if call.freeform and (call.replay or not must_parse):
        custom = wire.Invocation(name=call.name, input=call.raw_arguments)
        return wire.ToolCall(id=call.id, type="custom", custom=custom, extra_content=extra)
    raw = arguments_json(call) if must_parse else call.raw_arguments
    function = wire.Invocation(name=call.name, arguments=raw)
    return wire.ToolCall(id=call.id, type="function", function=function, extra_content=extra)
