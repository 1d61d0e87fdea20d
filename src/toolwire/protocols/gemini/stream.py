"""Decodes Gemini, streamed or whole."""

from itertools import count
from typing import Any

from attrs import fields

from toolwire.core.parts import File, HostedItem, Image, decode_base64
from toolwire.core.response import FinishReason, Usage
from toolwire.errors import DecodeError, IncompleteStreamError, ProviderError, ServerError
from toolwire.protocols.decoding.assembler import Assembler, CallSlot, Slot, tier_of
from toolwire.protocols.gemini.arguments import StreamedArguments
from toolwire.protocols.gemini.sources import Sources
from toolwire.runtime import Unset, structurer, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.transport.failures import provider_error
from toolwire.wire import gemini as wire

_FILTERS = (
    "BLOCKLIST",
    "ESCALATION",
    "IMAGE_PROHIBITED_CONTENT",
    "IMAGE_RECITATION",
    "IMAGE_SAFETY",
    "MODEL_ARMOR",
    "PROHIBITED_CONTENT",
    "PUP_LIMITED_DISABLED",
    "RECITATION",
    "SAFETY",
    "SPII",
)
_REASONS: dict[str, FinishReason] = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",  # Used only if the continuation token is missing.
    **dict.fromkeys(_FILTERS, "content_filter"),
}
_FAILURES: dict[str, tuple[type[ProviderError], str]] = {
    # A retry may well produce a valid call, so this is a retryable `ServerError`.
    "MALFORMED_FUNCTION_CALL": (ServerError, "The model wrote a call that could not be read."),
    "MISSING_THOUGHT_SIGNATURE": (
        ProviderError,
        "A call in the history lacks its signature. Send replies back as they were received.",
    ),
}
# Members that describe a part, and do not say what kind it is.
_NOT_CONTENT = {"text", "thought", "thoughtSignature", "partMetadata", "mediaResolution"}
_READ_ONLY_TOOLS = ("GOOGLE_SEARCH", "GOOGLE_MAPS", "URL_CONTEXT", "FILE_SEARCH")

_chunk = structurer(wire.GenerateContentResponse)
_USAGE_FIELDS = [field.name for field in fields(wire.UsageMetadata) if field.name != "extra"]


class Decoder:
    """Joins adjacent text parts, except signed ones, which must be sent back unchanged.

    The stream has no final event: it is complete if it ends after a finish reason.
    """

    def __init__(self, out: Assembler) -> None:
        self._out = out
        self._keys = count()
        self._open_slot: Slot | None = None
        self._thinking = False
        self._last_text: Slot | None = None
        self._arguments: StreamedArguments | None = None
        self._ids: set[str] = set()
        self._sources = Sources()
        self._usage = wire.UsageMetadata()
        self._token = ""
        self._ending: tuple[FinishReason, str | None] | None = None

    def event(self, name: bytes, data: Any) -> wire.GenerateContentResponse:
        chunk, out = _chunk(data), self._out
        out.id = chunk.response_id or out.id
        out.model = chunk.model_version or out.model
        if chunk.usage_metadata:
            self._record_usage(chunk.usage_metadata)
        for candidate in chunk.candidates or ():
            if not candidate.index:  # Any others are alternative answers.
                self._candidate(candidate)
                break
        if self._sources.reports:  # They have the search queries.
            out.usage = self._total_usage()
        if (feedback := chunk.prompt_feedback) and (reason := _stated(feedback.block_reason)):
            self._ending = ("content_filter", reason)
        return chunk

    def whole(self, data: Any) -> object:
        if isinstance(data, list):
            return self._array(data)
        reply = self.event(b"", data)
        if reply.candidates or reply.usage_metadata:
            self._ending = self._ending or ("other", None)
        self.close(marked=False)
        return reply

    def close(self, *, marked: bool) -> None:
        if self._ending is None:
            return
        out, (reason, raw) = self._out, self._ending
        if self._arguments:
            self._end_call(cut=reason != "stop")
        for citation in self._sources.citations():
            self._last_text = self._last_text or out.text(next(self._keys))
            self._last_text.cite(citation)
        for kind, report in self._sources.reports.items():
            out.hosted(next(self._keys), kind, report)
        if raw == "CONTINUATION" and self._token:
            token = out.replay({"continuationToken": self._token})
            out.add(next(self._keys), HostedItem("continuationToken", token))
            out.finish("other", raw, paused=True)
        else:
            out.finish(reason, raw)

    def _array(self, payloads: list[Any]) -> list[wire.GenerateContentResponse]:
        """A stream from a server that ignored `alt=sse`."""
        chunks = []
        for payload in payloads:
            if isinstance(payload, dict) and payload.get("error"):
                raise provider_error(payload)
            chunks.append(self.event(b"", payload))
        self.close(marked=False)
        if not self._out.done:
            raise IncompleteStreamError("The reply ended before its finish reason.")
        return chunks

    # Parts

    def _candidate(self, candidate: wire.Candidate) -> None:
        for part in (candidate.content and candidate.content.parts) or ():
            if part.text:
                self._text(part)
            if part.function_call:
                self._call(part, part.function_call)
            elif not part.text:
                self._other(part)
        self._sources.read(candidate)
        self._token = candidate.continuation_token or self._token
        if reason := _stated(candidate.finish_reason):
            if reason in _FAILURES:
                error, message = _FAILURES[reason]
                body = unstructure(candidate)
                raise error(candidate.finish_message or message, code=reason, body=body)
            self._ending = (_REASONS.get(reason, "other"), reason)

    def _text(self, part: wire.Part) -> None:
        thinking, slot = bool(part.thought), self._open_slot
        signed = part.thought_signature and not part.function_call
        if signed or slot is None or thinking is not self._thinking:
            slot = (self._out.reasoning if thinking else self._out.text)(next(self._keys))
            if signed or thinking:
                slot.replay = _signature(part) if signed else {}
            if part.text and not thinking:
                self._last_text = slot
            self._open_slot, self._thinking = None if signed else slot, thinking
        slot.write(part.text or "")

    def _other(self, part: wire.Part) -> None:
        data = unstructure(part)
        kinds = [key for key in data if key not in _NOT_CONTENT and data[key] is not None]
        if not kinds:
            if part.thought_signature:
                self._text(part)
            return
        self._open_slot = None
        # An image inside a thought is only a draft.
        if (blob := part.inline_data) and not part.thought:
            media_type = blob.mime_type or "application/octet-stream"
            media = Image if media_type.startswith("image/") else File
            replay = self._out.replay(_signature(part)) if part.thought_signature else None
            self._out.add(
                next(self._keys), media(decode_base64(blob.data or ""), media_type, replay=replay)
            )
        else:
            self._out.may_have_written |= _may_write(data)
            self._out.hosted(next(self._keys), kinds[0], data)

    # Calls

    def _call(self, part: wire.Part, call: wire.FunctionCall) -> None:
        self._open_slot = None
        repeated = self._arguments and call.id == self._arguments.slot.id
        if call.name and not repeated:
            if self._arguments:
                self._end_call()
            self._arguments = StreamedArguments(self._begin_call(call.id or "", call.name))
        elif self._arguments is None:
            if call.args or call.partial_args:
                raise DecodeError("Arguments came for a call that has no name.")
            return
        arguments = self._arguments
        arguments.slot.replay = {**_signature(part), **(arguments.slot.replay or {})}
        for argument in call.partial_args or ():
            arguments.add(argument, self._out.exact)
        if call.args:
            arguments.update(self._out.exact(call.args))
        if not call.will_continue:
            arguments.close()
            self._arguments = None

    def _begin_call(self, id: str, name: str) -> CallSlot:
        # A repeated id is replaced, so that the application can tell the calls apart.
        slot = self._out.call(next(self._keys), "" if id in self._ids else id, name)
        slot.replay = {"id": id} if id else {}
        self._ids.add(id)
        return slot

    def _end_call(self, *, cut: bool = False) -> None:
        """End a call whose last piece said that more would come."""
        assert self._arguments
        if cut or self._arguments.unfinished_string:
            self._arguments.slot.cut = True
        else:
            self._arguments.close()
        self._arguments = None

    # The response as a whole

    def _record_usage(self, usage: wire.UsageMetadata) -> None:
        """Counts are cumulative, and an event may leave out one that has not changed."""
        for name in _USAGE_FIELDS:
            if value := getattr(usage, name):
                setattr(self._usage, name, value)
        self._out.usage = self._total_usage()

    def _total_usage(self) -> Usage:
        usage, thoughts = self._usage, self._usage.thoughts_token_count or 0
        queries = self._sources.reports.get("groundingMetadata", {}).get("webSearchQueries")
        searches = (
            len({str(query) for query in queries if query}) if isinstance(queries, list) else 0
        )
        return Usage(
            input_tokens=(usage.prompt_token_count or 0) + (usage.tool_use_prompt_token_count or 0),
            output_tokens=(usage.candidates_token_count or 0) + thoughts,
            cache_read_tokens=usage.cached_content_token_count or 0,
            reasoning_tokens=thoughts,
            audio_input_tokens=_tokens_of("AUDIO", usage.prompt_tokens_details),
            cached_audio_tokens=_tokens_of("AUDIO", usage.cache_tokens_details),
            audio_output_tokens=_tokens_of("AUDIO", usage.candidates_tokens_details),
            image_output_tokens=_tokens_of("IMAGE", usage.candidates_tokens_details),
            web_searches=searches
            if self._out.target.profile.bills_each_query
            else min(searches, 1),
            service_tier=tier_of(usage.service_tier or usage.traffic_type),
        )


def _tokens_of(modality: str, counts: list[wire.ModalityCount] | Unset | None) -> int:
    return sum(each.token_count or 0 for each in counts or () if each.modality == modality)


def _may_write(part: JsonObject) -> bool:
    """Whether `part` is a call to a hosted tool that is not known to be read-only."""
    if isinstance(call := part.get("toolCall"), dict):
        return not str(call.get("toolType")).startswith(_READ_ONLY_TOOLS)
    return bool(part.get("executableCode"))


def _stated(reason: object) -> str | None:
    """The reason, or `None` if it is missing or an `…UNSPECIFIED` value."""
    return reason if isinstance(reason, str) and not reason.endswith("UNSPECIFIED") else None


def _signature(part: wire.Part) -> JsonObject:
    return {"thoughtSignature": part.thought_signature} if part.thought_signature else {}
