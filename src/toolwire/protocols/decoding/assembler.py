"""Builds events and the final `Response` from what a protocol's decoder reads.

Goal: every protocol gives the same events and parts, however its stream is laid out.

Plan: the decoder picks a key for each part of the reply and asks the `Assembler` for that key's
`Slot`. Writing to a slot stores the text and queues a delta event. `response` turns the slots into
immutable parts, and decides which tool calls are complete.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from sys import float_info
from typing import Any, Protocol, TypeAlias

from attrs import evolve

from toolwire.core.events import (
    CitationAdded,
    Event,
    HostedItemDone,
    ReasoningDelta,
    RefusalDelta,
    TextDelta,
    ToolCallDelta,
    ToolCallStarted,
)
from toolwire.core.messages import Message
from toolwire.core.parts import (
    Citation,
    HostedItem,
    Part,
    Reasoning,
    Refusal,
    Replay,
    Text,
    ToolCall,
)
from toolwire.core.response import FinishReason, Response, Usage
from toolwire.errors import DecodeError
from toolwire.protocols.arguments import is_placeholder, parse_arguments
from toolwire.protocols.decoding.stops import find_stop
from toolwire.protocols.names import CallNames
from toolwire.protocols.target import Target
from toolwire.runtime.digits import Digits
from toolwire.runtime.jsonio import MAX_DEPTH, JsonObject

Restore: TypeAlias = Callable[[dict[str, Any]], dict[str, Any]]
"""Converts arguments written for a tool's strict schema back to its original schema."""

_NO_USAGE = Usage()
_GENERATED_ID_DIGITS = 20  # With "call_", this fits OpenAI's limit of 40 characters.
_TICKS_PER_DOLLAR = 10**10


class Billed(Protocol):
    """The members that hosts add to any protocol's usage. Their shapes vary, so none is typed."""

    cost: Any
    cost_details: Any
    is_byok: Any
    cost_in_usd_ticks: Any


def join_deltas(pieces: Iterable[str]) -> str:
    """Join text deltas, recombining any UTF-16 surrogate pair that was split between two."""
    return "".join(pieces).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


class Slot:
    """Accumulates the deltas of one part of the reply.

    Attributes:
        replay: Provider data to send back with the part in later requests. If it is not
            `None`, the part is kept even when it has no text.
    """

    def __init__(self, events: list[Event], delta: Callable[[str], Event]) -> None:
        self.replay: JsonObject | None = None
        self.citations: list[Citation] = []
        self._events = events
        self._delta = delta
        self._pieces: list[str] = []
        self._high_surrogate = ""

    @property
    def text(self) -> str:
        """The text so far."""
        return "".join(self._pieces) + self._high_surrogate

    @property
    def is_written(self) -> bool:
        """Whether any text has been emitted."""
        return bool(self._pieces)

    def write(self, text: str) -> None:
        """Add a delta."""
        if self._high_surrogate or not text.isascii():
            text = self._whole_characters(text)
        if text:
            self._pieces.append(text)
            self._events.append(self._delta(text))

    def settle(self, text: str) -> None:
        """Accept the provider's final text, and emit any ending that the deltas left out."""
        written = "".join(self._pieces)
        if text.startswith(written) and text:
            self._high_surrogate = ""
            self.write(text[len(written) :])
        elif text:
            self.replace(text)

    def replace(self, text: str) -> None:
        """Change the whole text, with no event."""
        self._pieces, self._high_surrogate = [text], ""

    def cite(self, citation: Citation) -> None:
        """Add a citation."""
        self.citations.append(citation)
        self._events.append(CitationAdded(citation))

    def flush(self) -> None:
        """Emit a buffered high surrogate that was never followed by its low surrogate."""
        if lone := self._high_surrogate:
            self._high_surrogate = ""
            self._pieces.append(lone)
            self._events.append(self._delta(lone))

    def _whole_characters(self, text: str) -> str:
        """Hold half a surrogate pair back until the next delta brings the other half."""
        if self._high_surrogate:
            text, self._high_surrogate = join_deltas((self._high_surrogate, text)), ""
        if "\ud800" <= text[-1] <= "\udbff":
            text, self._high_surrogate = text[:-1], text[-1]
        return text


class CallSlot(Slot):
    """Accumulates a tool call's arguments. Set `cut` if the provider says it is truncated."""

    def __init__(self, events: list[Event], id: str, name: str, freeform: bool) -> None:
        super().__init__(events, partial(ToolCallDelta, id))
        self.id = id
        self.name = name
        self.freeform = freeform
        self.namespace: str | None = None
        self.cut = False

    def rename(self, id: str, name: str) -> None:
        """Replace the id and the name, unless the new one is empty."""
        self.id, self.name = id or self.id, name or self.name
        self._delta = partial(ToolCallDelta, self.id)


class Assembler:
    """Collects one reply. Parts appear in the order in which their keys are first used.

    Attributes:
        events: Queued events that the reader has not yet taken.
        done: `finish` was called, so the reply is complete and nothing more is read.
        may_have_written: The provider began to run a hosted tool that is not known to be read-only,
            so sending the request again could repeat a side effect.
        stops: The request's stop sequences. The response ends before the first of them.
        source: The JSON text of the frame that is being decoded.
    """

    def __init__(
        self,
        target: Target,
        restorers: Mapping[str, Restore] | None = None,
        max_depth: int = MAX_DEPTH,
        max_tokens: int | None = None,
        names: CallNames | None = None,
        stops: Sequence[str] = (),
    ) -> None:
        self.events: list[Event] = []
        self.id: str | None = None
        self.model: str | None = None
        self.request_id: str | None = None
        self.headers: Mapping[str, str] = {}
        self.usage = _NO_USAGE
        self.context_tokens: int | None = None
        self.cost: float | None = None
        self.done = False
        self.may_have_written = False
        self.stops = [stop for stop in stops if stop]
        self.source: bytes | Digits = b""
        self.target = target
        self.max_tokens = max_tokens
        self._restorers = restorers or {}
        self._names = names or CallNames()
        self._max_depth = max_depth
        self._parts: dict[tuple[type[Part], Hashable], Any] = {}
        self._ending: dict[str, Any] = {}

    def text(self, key: Hashable) -> Slot:
        """The visible text under `key`."""
        return self._parts.get((Text, key)) or self._open(Text, key, TextDelta)

    def reasoning(self, key: Hashable) -> Slot:
        """The reasoning under `key`."""
        return self._parts.get((Reasoning, key)) or self._open(Reasoning, key, ReasoningDelta)

    def refusal(self, key: Hashable) -> Slot:
        """The refusal under `key`."""
        return self._parts.get((Refusal, key)) or self._open(Refusal, key, RefusalDelta)

    def call(
        self,
        key: Hashable,
        id: str = "",
        name: str = "",
        *,
        freeform: bool = False,
        namespace: str | None = None,
    ) -> CallSlot:
        """The tool call under `key`. An id or name that arrives later replaces the earlier one."""
        slot: CallSlot | None = self._parts.get((ToolCall, key))
        if slot is None:
            slot = CallSlot(self.events, id or self._generate_id(name), name, freeform)
            self._parts[ToolCall, key] = slot
            own_name, own_namespace = self._names.read(name, namespace)
            self.events.append(ToolCallStarted(slot.id, own_name, namespace=own_namespace))
        elif id or name:
            slot.rename(id, name)
        slot.namespace = namespace or slot.namespace
        return slot

    def exact(self, arguments: Any) -> Any:
        """Arguments that came parsed in this frame, with their digits, for `digits.write`."""
        if not isinstance(self.source, Digits):
            self.source = Digits(self.source)
        return self.source.restore(arguments)

    def hosted(self, key: Hashable, kind: str, data: JsonObject) -> None:
        """Keep a finished item that only the provider understands."""
        self.add(key, item := HostedItem(kind, self.replay(data)))
        self.events.append(HostedItemDone(item))

    def add(self, key: Hashable, part: Part) -> None:
        """Keep a part that arrives whole, such as an image."""
        self._parts[type(part), key] = part

    def record_cost(self, usage: Billed) -> None:
        """Keep the host's own figure for the call, if `usage` has one."""
        if (cost := _reported_cost(usage)) is not None:
            self.cost = cost

    def replay(self, data: JsonObject) -> Replay:
        """Tag `data` with this provider and protocol, so that it is sent back only to them."""
        return Replay(self.target.provider, self.target.protocol, data, account=self.target.account)

    def sort(self, rank: Callable[[Any], int]) -> None:
        """Reorder the parts by the rank of their keys."""
        self._parts = dict(sorted(self._parts.items(), key=lambda entry: rank(entry[0][1])))

    def finish(
        self, reason: FinishReason, raw: str | None, *, paused: bool = False, running: bool = False
    ) -> None:
        """End the reply. `response` checks a "stop" or "tool_calls" against what it holds."""
        for part in self._parts.values():
            if isinstance(part, Slot):
                part.flush()
        self._ending = {
            "finish_reason": reason,
            "raw_finish_reason": raw,
            "paused": paused,
            "running": running,
        }
        self.done = True

    @property
    def stop_index(self) -> int | None:
        """Where a stop sequence starts in the text, if the provider wrote past one."""
        if not self.stops:
            return None
        texts = (slot.text for (kind, _), slot in self._parts.items() if kind is Text)
        return find_stop("".join(texts), self.stops)

    def response(self, warnings: tuple[str, ...] = ()) -> Response[Any]:
        """Build a `Response` from what has been read so far."""
        ending, stop_index = dict(self._ending), self.stop_index
        if stop_index is not None and ending and not ending["running"]:
            ending |= {"finish_reason": "stop", "paused": False}
        reason = ending.get("finish_reason")
        ended_normally = reason in ("stop", "tool_calls") or ending.get("paused")
        parts: list[Part] = []
        for place, ((kind, _), slot) in enumerate(self._parts.items(), 1):
            if not isinstance(slot, Slot):
                parts.append(slot)
                continue
            replay = None if slot.replay is None else self.replay(slot.replay)
            if isinstance(slot, CallSlot):
                parts.append(
                    self._call(slot, replay, bool(ended_normally), place == len(self._parts))
                )
            elif (text := slot.text) or replay or slot.citations:
                parts.append(
                    Text(text, citations=tuple(slot.citations), replay=replay)
                    if kind is Text
                    else (Reasoning if kind is Reasoning else Refusal)(text, replay=replay)
                )
        if stop_index is not None:
            parts = _before(stop_index, parts)
        if reason in ("stop", "tool_calls"):
            ending["finish_reason"] = _normal_ending(parts, calls_announced=reason == "tool_calls")
        return Response(
            message=Message("assistant", parts),
            usage=self.usage,
            context_tokens=self.context_tokens,
            cost=self.cost,
            headers=self.headers,
            id=self.id,
            model=self.model,
            provider=self.target.provider,
            requested_model=self.target.model,
            request_id=self.request_id,
            warnings=warnings,
            **ending,
        )

    def _open(self, kind: type[Part], key: Hashable, delta: Callable[[str], Event]) -> Slot:
        slot = self._parts[kind, key] = Slot(self.events, delta)
        return slot

    def _generate_id(self, name: str) -> str:
        seed = ascii((self.id, len(self._parts), name))
        return "call_" + sha256(seed.encode()).hexdigest()[:_GENERATED_ID_DIGITS]

    def _call(
        self, slot: CallSlot, replay: Replay | None, ended_normally: bool, last: bool
    ) -> ToolCall:
        raw = slot.text
        if ended_normally and not slot.cut and not slot.freeform and is_placeholder(raw):
            raw = "{}"
        arguments = None if slot.freeform else parse_arguments(raw, self._max_depth)
        # In a truncated reply, the last call may be valid JSON and still lack some arguments.
        complete = not slot.cut and (ended_normally or (not last and arguments is not None))
        name, namespace = self._names.read(slot.name, slot.namespace)
        restore = self._restorers.get(f"{namespace}_{name}" if namespace else name)
        if arguments is not None and restore:
            with suppress(DecodeError):  # `dispatch` reports invalid arguments to the model.
                arguments = restore(arguments)
        return ToolCall(
            slot.id,
            name,
            arguments,
            raw,
            freeform=slot.freeform,
            complete=complete,
            replay=replay,
            namespace=namespace,
        )


def _before(index: int, parts: list[Part]) -> list[Part]:
    """The parts up to this index in their joined text."""
    for place, part in enumerate(parts):
        if isinstance(part, Text):
            if index < len(part.text):
                cut = [evolve(part, text=part.text[:index])] if index or part.replay else []
                return [*parts[:place], *cut]
            index -= len(part.text)
    return parts


def _normal_ending(parts: list[Part], *, calls_announced: bool) -> FinishReason:
    """Why a reply that was not cut off ended. Only an answer is "stop"."""
    if any(isinstance(part, ToolCall) for part in parts):
        return "tool_calls"
    if any(isinstance(part, Refusal) and part.text for part in parts):
        return "content_filter"
    return "other" if calls_announced else "stop"


def _reported_cost(usage: Billed) -> float | None:
    """What the host says that the call cost, in dollars."""
    if (cost := _amount(usage.cost)) is not None:
        # With the caller's own key, OpenRouter's `cost` is only its fee on top of the provider's.
        upstream = _amount(usage.cost_details, "upstream_inference_cost")
        return cost + upstream if upstream and usage.is_byok is True else cost
    # Azure bills for xAI's models itself, and reports zero ticks.
    if ticks := _amount(usage.cost_in_usd_ticks):
        return ticks / _TICKS_PER_DOLLAR
    return _amount(usage.cost, "total_cost")


def _amount(value: Any, member: str | None = None) -> float | None:
    if member:
        value = value.get(member) if isinstance(value, dict) else None
    return float(value) if type(value) in (int, float) and 0 <= value <= float_info.max else None


def tier_of(reported: object) -> str | None:
    """A reply's service tier in lower case, or `None` for any host's name for the standard one."""
    tier = reported.lower().removeprefix("service_tier_") if isinstance(reported, str) else ""
    return None if tier in _STANDARD_TIERS else tier.removeprefix("on_demand_")


_STANDARD_TIERS = ("", "auto", "default", "on_demand", "standard", "unspecified")
