"""Decodes Chat Completions in every dialect, streamed or whole."""

import base64
from typing import Any

from toolwire.core.parts import Citation, Image, decode_base64
from toolwire.core.response import FinishReason, Usage
from toolwire.protocols.chat.calls import Calls
from toolwire.protocols.chat.reasoning import Thoughts
from toolwire.protocols.decoding.assembler import Assembler, join_deltas, tier_of
from toolwire.runtime import structure, structurer, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.transport.failures import provider_error
from toolwire.wire import openai_chat as wire

_FINISH: dict[str, FinishReason] = {
    **dict.fromkeys(("stop", "end_turn", "stop_sequence", "eos", "eos_token"), "stop"),
    **dict.fromkeys(("tool_calls", "function_call", "tool_use"), "tool_calls"),
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
    "model_context_window_exceeded": "length",
    **dict.fromkeys(("content_filter", "sensitive", "refusal"), "content_filter"),
}
_FAILURES = ("error", "network_error", "insufficient_system_resource")
_READ_ONLY_TOOLS = ("search", "browser_search", "visit")  # Among Groq's `executed_tools`.
# Sort keys for the parts. A non-streamed reply's fields have no order, so both kinds of reply are
# sorted this way.
# Images and hosted items count up from _OTHER, and calls from _CALLS, far above any of those.
_REASONING, _TEXT, _REFUSAL, _OTHER, _CALLS = 0, 1, 2, 3, 1 << 40

_chunk = structurer(wire.Completion)


class Decoder:
    """Decodes the first choice. Streams finish in `close`, as usage follows the finish reason."""

    def __init__(self, out: Assembler) -> None:
        self._out = out
        self._thoughts = Thoughts(out, _REASONING)
        self._calls = Calls(out, _CALLS)
        self._others = 0
        self._executed: dict[object, JsonObject] = {}
        self._audio: list[wire.Audio] = []
        self._chunk_with_sources: wire.Completion | None = None
        self._reason: str | None = None
        self._begun = False
        self._expects_reason = False
        self._expects_usage = False
        self._usages = 0
        self._tier: str | None = None

    def event(self, name: bytes, data: Any) -> object:
        chunk = _chunk(data)
        self._envelope(chunk)
        for choice in chunk.choices or ():
            if choice.index:
                continue
            # Perplexity sends the whole message so far beside each delta.
            if choice.delta:
                self._begun = True
                self._read(choice.delta, streamed=True)
            elif choice.message and not self._begun:
                self._begun = True
                self._read(choice.message, streamed=False)
            if choice.finish_reason is None:
                self._expects_reason = True
            if choice.finish_reason or choice.error or choice.usage:
                self._read_ending(choice)
        return chunk

    def whole(self, data: Any) -> object:
        completion = structure(data, wire.Completion)
        self._envelope(completion)
        # Copilot puts the text in one choice and the calls in another, with no index.
        choices = [choice for choice in completion.choices or () if not choice.index]
        for choice in choices:
            if choice.message:
                self._read(choice.message, streamed=False)
            self._read_ending(choice)
        if any(choice.message or (choice.finish_reason and not choice.delta) for choice in choices):
            self._finish()
        return completion

    def close(self, *, marked: bool) -> None:
        """Finish the reply if it is complete. Servers may omit `[DONE]` or the finish reason.

        An explicit null for `usage` or `finish_reason` in an earlier chunk means that the server
        sends that field, so its absence is a sign of truncation.
        """
        if self._reason:
            if marked or self._usages or not self._expects_usage:
                self._finish()
        elif marked and self._begun and self._usages == 1 and not self._expects_reason:
            self._finish()

    # A message, or a piece of one

    def _read(self, message: wire.Message, *, streamed: bool) -> None:
        if message.reasoning_content:
            self._thoughts.write("reasoning_content", message.reasoning_content)
        elif message.reasoning:
            self._thoughts.write("reasoning", message.reasoning)
        elif message.reasoning_text:
            self._thoughts.write("reasoning_text", message.reasoning_text)
        if message.reasoning_details:
            for detail in message.reasoning_details:
                self._thoughts.detail(detail, streamed=streamed)
        if content := message.content:
            if isinstance(content, str):
                self._out.text(_TEXT).write(content)
            else:
                self._parts(content)
        if message.tool_calls:
            for call in message.tool_calls:
                self._calls.read(call, streamed=streamed)
        elif message.function_call:
            self._calls.read(wire.ToolCall(function=message.function_call), streamed=streamed)
        if (
            message.refusal
            or message.annotations
            or message.reasoning_opaque
            or message.extra_content
            or message.images
            or message.executed_tools
            or message.audio
        ):
            self._read_uncommon_fields(message)

    def _read_uncommon_fields(self, message: wire.Message) -> None:
        if message.refusal:
            self._out.refusal(_REFUSAL).write(message.refusal)
        for note in message.annotations or ():
            self._cite(note.url_citation or note.file or wire.Source(), unstructure(note))
        if message.reasoning_opaque:
            self._thoughts.keep("reasoning_opaque", message.reasoning_opaque)
        if message.extra_content:
            self._thoughts.keep("extra_content", message.extra_content)
        self._parts(message.images or [])
        for tool in message.executed_tools or ():
            key = tool.index if isinstance(tool.index, int) else (len(self._executed),)
            self._executed.setdefault(key, {}).update(unstructure(tool))
            if self._executed[key].get("type") not in _READ_ONLY_TOOLS:
                self._out.may_have_written = True
        if message.audio and (message.audio.id or message.audio.data or message.audio.transcript):
            self._audio.append(message.audio)

    def _parts(self, parts: list[wire.Part]) -> None:
        for part in parts:
            if part.type == "thinking":
                if text := _text(part.thinking or ""):
                    self._thoughts.write("content", text)
                if part.signature:
                    self._thoughts.keep("signature", part.signature)
            elif part.type == "text" or (not part.type and part.text):
                self._out.text(_TEXT).write(part.text or "")
            elif url := _url(part):
                self._out.add(self._next_key(), Image(url=url))
            elif part.type:
                self._out.hosted(self._next_key(), part.type, unstructure(part))

    def _cite(self, source: wire.Source, data: JsonObject) -> None:
        title = source.title or source.name or None
        self._out.text(_TEXT).cite(Citation(url=source.url or None, title=title, data=data))

    def _next_key(self) -> int:
        self._others += 1
        return _OTHER + self._others

    # The response as a whole

    def _envelope(self, chunk: wire.Completion) -> None:
        out = self._out
        out.id = out.id or chunk.id or None
        out.model = chunk.model or out.model
        self._tier = chunk.service_tier or self._tier
        usage = chunk.usage
        if usage is None:
            self._expects_usage = True
        if chunk.x_groq:
            usage = usage or chunk.x_groq.usage
            if chunk.x_groq.error:
                raise provider_error({"error": chunk.x_groq.error})
        if usage:
            self._record_usage(usage)
        if chunk.citations or chunk.search_results:  # Each chunk has the whole list so far.
            self._chunk_with_sources = chunk

    def _record_usage(self, usage: wire.Usage) -> None:
        self._out.record_cost(usage)
        if usage.prompt_tokens or usage.completion_tokens:
            self._usages += 1
            self._out.usage = _usage(usage, self._tier)

    def _read_ending(self, choice: wire.Choice) -> None:
        if choice.usage and not self._usages:
            self._record_usage(choice.usage)
        reason = choice.finish_reason
        if choice.error or reason in _FAILURES:
            unexplained = {"code": "server_error", "message": f"The reply ended with {reason!r}."}
            raise provider_error({"error": choice.error or unexplained})
        # Some gateways append their own "stop", which must not override the model's "length".
        if reason and not (self._reason and reason == "stop"):
            self._reason = reason

    def _finish(self) -> None:
        self._thoughts.finish()
        self._calls.finish()
        for tool in self._executed.values():
            self._out.hosted(self._next_key(), "executed_tool", tool)
        if self._audio:
            self._out.hosted(self._next_key(), "audio", unstructure(_whole_audio(self._audio)))
        if self._chunk_with_sources:
            for item in (
                self._chunk_with_sources.search_results or self._chunk_with_sources.citations or ()
            ):
                source = wire.Source(url=item) if isinstance(item, str) else item
                self._cite(source, unstructure(source))
        self._out.sort(int)
        self._out.finish(_FINISH.get((self._reason or "stop").lower(), "other"), self._reason)


def _text(content: str | list[wire.Part]) -> str:
    return content if isinstance(content, str) else "".join([part.text or "" for part in content])


def _url(part: wire.Part) -> str:
    source = part.image_url
    return (source.url if isinstance(source, wire.MediaUrl) else source) or ""


def _whole_audio(pieces: list[wire.Audio]) -> wire.Audio:
    sound = b"".join([decode_base64(piece.data or "") for piece in pieces])
    return wire.Audio(
        id=next((piece.id for piece in pieces if piece.id), None),
        data=base64.b64encode(sound).decode(),
        transcript=join_deltas([piece.transcript or "" for piece in pieces]),
    )


def _usage(usage: wire.Usage, tier: str | None) -> Usage:
    read = usage.prompt_tokens_details or wire.TokenDetails()
    written = usage.completion_tokens_details or wire.TokenDetails()
    prompt, completion = usage.prompt_tokens or 0, usage.completion_tokens or 0
    reasoning = written.reasoning_tokens or usage.reasoning_tokens or 0
    # Some servers count tokens only in the total: reasoning at xAI, and audio at Mistral.
    apart = (usage.total_tokens or 0) - prompt - completion
    if reasoning and apart >= reasoning:
        completion += reasoning
    elif apart == read.audio_tokens:
        prompt += apart
    elif apart > 0 and prompt:  # Gemini's thinking, which is billed as output.
        completion, reasoning = completion + apart, reasoning + apart
    cached = (
        read.cached_tokens
        or usage.prompt_cache_hit_tokens
        or usage.cached_tokens
        or usage.num_cached_tokens
        or usage.cache_read_input_tokens
    )
    return Usage(
        input_tokens=prompt,
        output_tokens=completion,
        cache_read_tokens=cached or 0,
        cache_write_tokens=read.cache_write_tokens or usage.cache_creation_input_tokens or 0,
        reasoning_tokens=reasoning,
        audio_input_tokens=read.audio_tokens or 0,
        audio_output_tokens=written.audio_tokens or 0,
        service_tier=tier_of(tier),
    )
