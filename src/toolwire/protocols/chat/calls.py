"""Groups streamed tool-call fragments into calls.

Goal: recover the right calls even from servers that omit the index or the id, give every call index
0 or the same id, repeat the name in every fragment, or change the id in every fragment.

Plan: match a fragment by index, then by id, and otherwise to the latest call. If the fragment has a
name, `_begins_another` decides whether it starts a new call instead.
`Arguments` then joins each call's text.
"""

from toolwire.protocols.chat.arguments import Arguments, opens_object, repeats
from toolwire.protocols.decoding.assembler import Assembler, CallSlot
from toolwire.runtime import digits
from toolwire.wire import openai_chat as wire

_NOTHING = wire.Invocation()


class Calls:
    """The tool calls of one reply.

    Attributes:
        slots: The calls so far. Their keys in the assembler count up from `first_key`.
    """

    def __init__(self, out: Assembler, first_key: int) -> None:
        self.slots: list[CallSlot] = []
        self._out = out
        self._first_key = first_key
        self._by_index: dict[int, CallSlot] = {}
        self._by_id: dict[str, CallSlot] = {}
        self._arguments: dict[CallSlot, Arguments] = {}
        # Calls whose last piece had a name and no text. The next text may belong to a new call.
        self._announced: set[CallSlot] = set()

    def read(self, call: wire.ToolCall, *, streamed: bool) -> None:
        """Read a whole call, or a piece of one."""
        function = call.function or _NOTHING
        # Snowflake sends both `function` and `custom`, one of them blank.
        custom = None if function.name or function.arguments else call.custom
        name = (custom or function).name or ""
        text = (custom.input if custom else function.arguments) or ""
        if not isinstance(text, str):
            text = digits.write(self._out.exact(text))
        id = "" if call.id == "null" else call.id or ""  # Mistral sends "null" for a missing id.
        index = call.index if isinstance(call.index, int) else None

        slot = self._find(index, id) if streamed else None
        if slot in self._announced and text:
            self._announced.remove(slot)
            name = name or slot.name
        restated = bool(slot and name and index is not None and id == slot.id)
        if slot is None or (name and self._begins_another(slot, index, id, name, text)):
            if not (id or name or text):
                return
            key = self._first_key + len(self.slots)
            slot = self._out.call(key, id, name, freeform=bool(custom) and call.type != "function")
            self.slots.append(slot)
            self._arguments[slot] = Arguments(slot)
            if slot.freeform:
                slot.replay = {}  # Records that this server supports custom tool calls.
        elif name and name != slot.name:
            slot.name = name if name.startswith(slot.name) else slot.name + name
        elif name and not text and not restated:
            self._announced.add(slot)
        if id and self._by_id.get(slot.id) is not slot:
            slot.id, self._by_id[id] = id, slot
        if index is not None:
            self._by_index[index] = slot
        if call.extra_content:
            slot.replay = {"extra_content": call.extra_content}
        if slot.freeform:
            slot.write(text)
        elif text:
            self._arguments[slot].add(text, restated=restated)

    def finish(self) -> None:
        """Settle each call's arguments, now that no more pieces will come."""
        for slot in self.slots:
            if not slot.freeform:
                self._arguments[slot].finish()

    def _find(self, index: int | None, id: str) -> CallSlot | None:
        if index is not None:
            slot, named = self._by_index.get(index), self._by_id.get(id)
            return named if slot and named and slot.id != id else slot
        return self._by_id.get(id) or (self.slots[-1] if self.slots else None)

    def _begins_another(
        self, slot: CallSlot, index: int | None, id: str, name: str, text: str
    ) -> bool:
        """Whether a piece with a name is a new call, and not more of `slot`."""
        if not slot.name:
            return False
        has_id = self._by_id.get(slot.id) is slot
        if id and id != slot.id and has_id:
            return True
        arguments = self._arguments[slot]
        if name != slot.name:  # Before any arguments, it may be the rest of the name.
            return bool(arguments.pieces) or slot.is_written or (index is None and not id)
        if (id == slot.id and index is not None) or not (
            opens_object(text) and arguments.is_whole()
        ):
            return False
        # A server that sends whole calls with no ids has no other way to make the same call twice.
        may_repeat = has_id or len(arguments.pieces) > 1
        return not (may_repeat and repeats(arguments.text, text))
