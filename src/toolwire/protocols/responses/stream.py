"""Decodes Responses, streamed or whole.

Goal: read each output item once, although its content can arrive three times (as deltas, in its
done event, and in the final response) and servers identify items inconsistently.

Plan: match every event to an `_Item`, and write deltas into that item's slots. Later copies fill in
what the deltas missed. The final response gives the order, usage and status.
"""

from typing import Any, TypeAlias

from attrs import define, field

from toolwire.core.parts import Citation
from toolwire.core.response import FinishReason, Usage
from toolwire.protocols.decoding.assembler import Assembler, CallSlot, Slot, tier_of
from toolwire.protocols.responses import Quirk
from toolwire.runtime import Unknown, structure, structurer, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.transport.failures import provider_error
from toolwire.wire import openai_responses as wire

_INCOMPLETE: dict[str, FinishReason] = {
    "max_output_tokens": "length",
    "max_tokens": "length",
    "content_filter": "content_filter",
}
_TERMINAL = ("response.completed", "response.incomplete", "response.failed")
# The type of item that each family of delta and done events belongs to.
_ITEM_TYPES = {
    "response.output_text": "message",
    "response.refusal": "message",
    "response.reasoning_text": "reasoning",
    "response.reasoning_summary_text": "reasoning",
    "response.function_call_arguments": "function_call",
    "response.custom_tool_call_input": "custom_tool_call",
}
# Hosted calls that change nothing, and those that the application is to carry out.
_HARMLESS_CALLS = (
    *("web_search_call", "file_search_call", "tool_search_call", "image_generation_call"),
    *("computer_call", "local_shell_call", "apply_patch_call"),
)

_Call: TypeAlias = wire.FunctionCall | wire.CustomToolCall

_event = structurer(wire.StreamEvent)


@define(eq=False, repr=False)
class _Item:
    """The identity of one output item. The assembler's keys are (item, content index)."""

    type: str
    index: object = None
    done: bool = False
    call_id: str = ""
    text_slots: dict[tuple[bool, object], Slot] = field(factory=dict)


class Decoder:
    """Items are matched by `output_index`, then by id, and otherwise to the latest of their type.

    Copilot changes ids from event to event, and llama.cpp sends no indexes. Servers that
    translate from another protocol reuse an index, or change it within an item.
    """

    def __init__(self, out: Assembler) -> None:
        self._out = out
        self._items: list[_Item] = []
        self._open: dict[str, list[_Item]] = {}
        self._known: dict[tuple[str, object], _Item] = {}
        self._calls: dict[str, _Item] = {}
        self._slots: dict[object, Slot] = {}
        self._hosted: list[JsonObject] = []

    def event(self, name: bytes, data: Any) -> object:
        event = _event(data)
        if isinstance(event, wire.DeltaEvent):
            key = (event.type, event.output_index, event.item_id, event.content_index)
            if (slot := self._slots.get(key)) is None:
                slot = self._slots[key] = self._slot(event)
            slot.write(event.delta)
        elif isinstance(event, wire.DoneEvent):
            # One reasoning item has many summaries; it is settled when the item is done.
            if "reasoning" not in event.type:
                self._settle(event)
        elif isinstance(event, wire.AnnotationEvent) and event.annotation:
            item = self._find("message", event.output_index, event.item_id)
            self._text_slot(item, event.content_index or 0).cite(_citation(event.annotation))
        elif isinstance(event, wire.ItemEvent):
            self._item_event(event)
        elif isinstance(event, wire.ResponseEvent):
            self._identify(event.response)
            if event.type in _TERMINAL:
                self._finish(event.response, event.type.removeprefix("response."))
        elif isinstance(event, Unknown) and event.data.get("type") == "response.cancelled":
            raise provider_error({"code": "cancelled", "message": "The response was cancelled."})
        return event

    def whole(self, data: Any) -> object:
        response = structure(data, wire.Response)
        if isinstance(response.output, list) or (response.id and response.status):
            self._identify(response)
            self._finish(response, "completed")
        return response

    def close(self, *, marked: bool) -> None:
        """Only a terminal event ends this protocol's stream."""

    # Matching events to items

    def _find(self, kind: str, index: object, *ids: object, new: bool = False) -> _Item:
        """Find or create the item that an event belongs to. `new` marks an item's first event."""
        named = [(kind, name) for name in ids if name and isinstance(name, str)]
        by_id = next(filter(None, map(self._known.get, named)), None)
        if not isinstance(index, int):
            item = by_id or (None if new else self._latest(kind))
        elif (item := self._known.get((kind, index))) is None:
            # Ids are trusted least: some servers give several items the same one.
            item = by_id if by_id and not by_id.done and not new else None
        elif by_id and by_id.index == index:
            item = by_id
        elif new and item.done and named and not by_id:
            item = None
        return self._register(item or self._begin(kind, index), index, *ids)

    def _begin(self, kind: str, index: object) -> _Item:
        self._items.append(item := _Item(kind, index))
        self._open.setdefault(kind, []).append(item)
        return item

    def _register(self, item: _Item, *names: object) -> _Item:
        for name in names:
            if isinstance(name, (int, str)) and name != "":
                self._known[item.type, name] = item
        return item

    def _latest(self, kind: str) -> _Item | None:
        items = self._open.get(kind, [])
        while items and items[-1].done:
            items.pop()
        return items[-1] if items else None

    def _slot(self, event: wire.DeltaEvent | wire.DoneEvent) -> Slot:
        family = event.type.rpartition(".")[0]
        kind = _ITEM_TYPES[family]
        item = self._find(kind, event.output_index, event.item_id)
        if kind == "reasoning":
            return self._out.reasoning((item, 0))
        if kind != "message":
            return self._out.call((item, 0), freeform=kind == "custom_tool_call")
        return self._text_slot(item, event.content_index or 0, refusal=family == "response.refusal")

    def _settle(self, event: wire.DoneEvent) -> None:
        final_text = event.text or event.refusal
        if final_text:  # Some vLLM versions increment `content_index` on every delta of one part.
            item = self._find("message", event.output_index, event.item_id)
            if final_text == "".join(slot.text for slot in item.text_slots.values()):
                return
        self._slot(event).settle(final_text or event.arguments or event.input or "")

    def _text_slot(self, item: _Item, index: object, *, refusal: bool = False) -> Slot:
        slot = (self._out.refusal if refusal else self._out.text)((item, index))
        item.text_slots[refusal, index] = slot
        return slot

    def _item_event(self, event: wire.ItemEvent) -> None:
        self._slots.clear()
        added = event.type == "response.output_item.added"
        item = self._find(_type(event.item), event.output_index, *_ids(event.item), new=added)
        if isinstance(event.item, _Call):
            item = self._same_call(item, event.item, event.output_index, added)
        if not added:
            self._read(item, event.item)
        elif isinstance(call := event.item, _Call):
            self._call(item, call)
        else:
            self._out.may_have_written |= _may_write(event.item)

    def _same_call(self, item: _Item, call: _Call, index: object, added: bool) -> _Item:
        """Separate calls that share an `output_index`, using their `call_id`."""
        if call.call_id and item.call_id not in ("", call.call_id):
            if earlier := self._calls.get(call.call_id):
                item = self._register(earlier, *_ids(call))
            elif added or item.done:
                item = self._register(self._begin(item.type, index), index, *_ids(call))
        if call.call_id:
            item.call_id, self._calls[call.call_id] = call.call_id, item
        return item

    def _match(self, output: list[wire.OutputItem]) -> list[_Item]:
        """The streamed item for each final one: by id, else the next of its type, else new."""
        unclaimed = dict.fromkeys(self._items)
        by_id: list[_Item | None] = []
        for final in output:
            known = (self._known.get((_type(final), name)) for name in _ids(final))
            by_id.append(item := next((i for i in known if i and i in unclaimed), None))
            if item:
                del unclaimed[item]
        queues: dict[str, list[_Item]] = {}
        for item in reversed(unclaimed):
            queues.setdefault(item.type, []).append(item)
        return [
            item or (queues.get(_type(final)) or [_Item(_type(final))]).pop()
            for item, final in zip(by_id, output, strict=True)
        ]

    # Reading finished items

    def _read(self, item: _Item, final: wire.OutputItem) -> None:
        """Read `output_item.done`, and later the same item in the terminal event."""
        if isinstance(final, wire.OutputMessage):
            self._message(item, final)
        elif isinstance(final, wire.ReasoningItem):
            slot = self._out.reasoning((item, 0))
            texts = [*(final.content or ()), *(final.summary or ())]
            if not slot.text:
                slot.settle("".join(part.text or "" for part in texts))
            _keep(slot, unstructure(final))
            _keep(slot, {"summary": []})
        elif isinstance(final, _Call):
            call = self._call(item, final)
            text = final.arguments if isinstance(final, wire.FunctionCall) else final.input
            call.settle(text or "")
            call.cut = final.status == "incomplete"
            _keep(
                call, {"id": final.id or None, "namespace": final.namespace or None, **final.extra}
            )
        elif not item.done:
            self._hosted.append(final.data)
            self._out.may_have_written |= _may_write(final)
            self._out.hosted((item, 0), item.type, final.data)
        item.done = True

    def _call(self, item: _Item, call: _Call) -> CallSlot:
        freeform = isinstance(call, wire.CustomToolCall)
        return self._out.call(
            (item, 0),
            call.call_id or "",
            call.name or "",
            freeform=freeform,
            namespace=call.namespace or None,
        )

    def _message(self, item: _Item, message: wire.OutputMessage) -> None:
        # Parts are matched in order, since some servers count `content_index` across items.
        streamed = [slot for slot in item.text_slots.values() if slot.text]
        parts = [part for part in message.content or () if _text(part)]
        agreed = "".join(slot.text for slot in streamed) == "".join(map(_text, parts))
        if parts and len(streamed) > len(parts):  # One part came under several indexes.
            last, *rest = streamed[len(parts) - 1 :]
            last.replace("".join(slot.text for slot in (last, *rest)))
            for slot in rest:
                last.citations += slot.citations
                slot.citations, slot.replay = [], None
                slot.replace("")
        for index, part in enumerate(parts[: len(streamed)] if agreed else parts):
            refusal = isinstance(part, wire.OutputRefusal)
            unseen = index >= len(streamed)
            slot = (
                self._text_slot(item, f"final {index}", refusal=refusal)
                if unseen
                else streamed[index]
            )
            if not agreed:
                slot.settle(_text(part))
            if isinstance(part, wire.OutputText):
                citations = [_citation(note) for note in part.annotations or ()]
                for citation in citations[len(slot.citations) :]:
                    slot.cite(citation)
                slot.citations[: len(citations)] = citations
        # Keep even an empty message: the API rejects a reasoning item without the item after it.
        written = [slot for slot in item.text_slots.values() if slot.text]
        for slot in written or [self._text_slot(item, 0)]:
            _keep(slot, {"id": message.id or None, "phase": message.phase or None})

    # The response as a whole

    def _identify(self, response: wire.Response) -> None:
        self._out.id = response.id or self._out.id
        self._out.model = response.model or self._out.model

    def _finish(self, response: wire.Response, implied_status: str) -> None:
        output = response.output or []
        items = self._match(output)
        for item, final in zip(items, output, strict=True):
            self._read(item, final)
        ranks = {item: rank for rank, item in enumerate(items)}
        if all(item in ranks for item in self._items):
            self._out.sort(lambda key: ranks[key[0]])
        if response.usage:
            self._out.usage = _usage(response.usage, response.service_tier, self._hosted)
            self._out.record_cost(response.usage)

        status = implied_status if implied_status != "completed" else response.status or "completed"
        if status == "failed" or response.error:
            unexplained = {"code": "server_error", "message": "The response failed."}
            raise provider_error({"error": response.error or unexplained})
        if status == "incomplete":
            reason = (response.incomplete_details and response.incomplete_details.reason) or status
            self._out.finish(_INCOMPLETE.get(reason, "other"), reason)
        elif status == "completed" and self._hit_the_limit():
            self._out.finish("length", status)
        elif status == "completed" and _awaits_application(self._hosted):
            self._out.finish("tool_calls", status)
        else:
            running = status in ("queued", "in_progress")
            self._out.finish("stop" if status == "completed" else "other", status, running=running)

    def _hit_the_limit(self) -> bool:
        out = self._out
        hidden = Quirk.HIDES_TRUNCATION in out.target.quirks
        return hidden and out.max_tokens is not None and out.usage.output_tokens >= out.max_tokens


def _type(item: wire.OutputItem) -> str:
    return str(item.data.get("type")) if isinstance(item, Unknown) else item.type


def _may_write(item: wire.OutputItem) -> bool:
    kind = _type(item)
    return isinstance(item, Unknown) and kind.endswith("_call") and kind not in _HARMLESS_CALLS


def _awaits_application(hosted: list[JsonObject]) -> bool:
    """Whether a hosted item needs an approval, or an output that the provider did not give."""
    kinds = [(str(item.get("type")), item.get("call_id")) for item in hosted]
    answered = [call_id for kind, call_id in kinds if kind.endswith("_output")]
    return any(
        kind.endswith("_approval_request")
        or (kind.endswith("_call") and call_id and call_id not in answered)
        for kind, call_id in kinds
    )


def _text(part: wire.OutputPart) -> str:
    if isinstance(part, wire.OutputRefusal):
        return part.refusal or ""
    return part.text or "" if isinstance(part, wire.OutputText) else ""


def _ids(item: wire.OutputItem) -> list[str]:
    ids = [item.data.get("id")] if isinstance(item, Unknown) else [item.id]
    if isinstance(item, _Call):
        ids.insert(0, item.call_id)
    return [name for name in ids if name and isinstance(name, str)]


def _keep(slot: Slot, data: JsonObject) -> None:
    """Add to a slot's replay data. The first copy wins, as an item's parts must stay together."""
    kept = slot.replay = slot.replay or {}
    kept.update({k: value for k, value in data.items() if value is not None and not kept.get(k)})


def _citation(note: wire.Annotation) -> Citation:
    title = note.title or note.filename or None
    return Citation(url=note.url or None, title=title, data=unstructure(note))


def _usage(usage: wire.Usage, tier: object, hosted: list[JsonObject]) -> Usage:
    read = usage.input_tokens_details or wire.TokenDetails()
    written = usage.output_tokens_details or wire.TokenDetails()
    return Usage(
        input_tokens=usage.input_tokens or 0,
        output_tokens=usage.output_tokens or 0,
        cache_read_tokens=read.cached_tokens or 0,
        cache_write_tokens=read.cache_write_tokens or 0,
        reasoning_tokens=written.reasoning_tokens or 0,
        web_searches=sum(map(_is_web_search, hosted)),
        file_searches=sum(item.get("type") == "file_search_call" for item in hosted),
        service_tier=tier_of(tier),
    )


def _is_web_search(item: JsonObject) -> bool:
    """The same tool also opens pages and looks inside them, which is not billed as a search."""
    action = item.get("action")
    kind = action.get("type") if isinstance(action, dict) else "search"
    return item.get("type") == "web_search_call" and kind == "search"
