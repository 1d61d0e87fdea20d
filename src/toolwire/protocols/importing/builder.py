"""Collects the pieces of an imported request. Each protocol's reader writes into a `Builder`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, get_args

from attrs import evolve

from toolwire.core.definitions import AnyTool, Output
from toolwire.core.messages import Message, Role
from toolwire.core.parts import Content, Part, Replay, Text, ToolCall, ToolResult
from toolwire.core.request import ReasoningEffort, Request
from toolwire.errors import RequestError
from toolwire.protocols.base import WireProtocol
from toolwire.protocols.decoding.assembler import Assembler
from toolwire.protocols.history.replay import ANY_PROVIDER, BLOCK, FIELDS
from toolwire.protocols.importing.calls import OpenCalls, refuse_calls_in, refuse_content_in
from toolwire.protocols.importing.data import array, is_absent, parse, present, to_plain
from toolwire.protocols.options import KeptSettings
from toolwire.protocols.target import Target
from toolwire.runtime import WireModel, structure
from toolwire.runtime.jsonio import JsonObject

# These belong to the call, which takes them from its model and its own arguments.
_OF_THE_CALL = ("model", "stream", "stream_options", "anthropic_version")
# Arguments in which the SDKs' `parse` methods take a class.
_OUTPUT_ARGUMENTS = ("response_format", "text_format", "output_format")
# The fields of an unknown block that describe it to a model that cannot be sent the block.
_DESCRIPTIVE = ("title", "source", "name", "tool_name", "file_id", "filename", "context", "text")
# Roles, types and fields by which another protocol's JSON is recognised.
_MARKS = {
    "responses": {"function_call_output", "input_text", "input_image", "output_text"},
    "chat": {"tool", "tool_calls", "image_url"},
    "messages": {"tool_use", "tool_result", "image", "redacted_thinking"},
}


class _PlacedError(RequestError):
    """An error that already says where it is."""


class Builder:
    """One import in progress.

    Attributes:
        body: The fields that have not been read yet. Those left at the end are kept.
        settings: Arguments for the `Request`.
    """

    def __init__(self, protocol: str, provider: str | None) -> None:
        self.body: JsonObject = {}
        self.settings: dict[str, Any] = {}
        self.tools: list[AnyTool] = []
        self._turns: list[tuple[Role, list[Part]]] = []
        self._target = Target(provider or ANY_PROVIDER, protocol, "")
        self._warnings: dict[str, None] = {}
        self._calls = OpenCalls()
        self._replies = 0

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Name `place` in any error about what is read inside."""
        try:
            yield
        except _PlacedError:
            raise
        except (ValueError, RecursionError) as error:
            reason = "it is nested too deeply." if isinstance(error, RecursionError) else error
            raise _PlacedError(
                f"Cannot read {place} as {self._target.protocol}: {reason}"
            ) from None

    def request(self) -> Request[Any]:
        """The finished request."""
        self._calls.close()
        rest = {key: value for key, value in self.body.items() if key not in _OF_THE_CALL}
        return Request(
            [Message(role, parts) for role, parts in self._turns],
            tools=self.tools,
            options=KeptSettings(self._target.protocol, rest) if rest else None,
            warnings=tuple(self._warnings),
            **self.settings,
        )

    # The body

    def load(self, given: object, key: str) -> None:
        """Take a body, an SDK method's keyword arguments, a list of messages, or one message.

        `key` is the body's field for the conversation.
        """
        if isinstance(given, str | bytes | bytearray):
            given = parse(given)
        data = to_plain(self._sdk_arguments(given) if isinstance(given, Mapping) else given)
        if isinstance(data, list):
            data = {key: data}
        elif not isinstance(data, dict):
            raise RequestError("give a request body, or a list of messages.")
        elif key not in data and ("role" in data or "type" in data):
            data = {key: [data]}
        elif key not in data and data.keys() & {"input", "messages", "contents"}:
            raise RequestError(f"it has no {key!r}. Is it of another protocol?")
        elif data.keys().isdisjoint(
            (key, "tools", "prompt", "conversation", "previous_response_id")
        ):
            raise RequestError(f"it has no {key!r}.")
        self.body = present(data)

    def _sdk_arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Take out the arguments that the SDKs do not put in the body."""
        rest = {key: value for key, value in given.items() if not is_absent(value)}
        for name in _OUTPUT_ARGUMENTS:
            if isinstance(rest.get(name), type):
                self.settings["output"] = Output(rest.pop(name), strict=True)
        if rest.pop("timeout", None) is not None:
            self.warn("timeout was left out: set it on the Client.")
        headers, query, extra = (
            present(to_plain(rest.pop(name, None) or {}))
            for name in ("extra_headers", "extra_query", "extra_body")
        )
        if betas := array(to_plain(rest.pop("betas", None)), "betas"):
            headers.setdefault("anthropic-beta", ",".join(map(str, betas)))
        self.settings |= {"extra_headers": headers or None, "extra_query": query or None}
        return rest | extra

    def each(self, key: str) -> Iterator[tuple[str, Any]]:
        """Take the array `key` from the body, and give each item with its place."""
        for index, item in enumerate(array(self.body.pop(key, None), key)):
            yield f"{key}[{index}]", item

    def take_settings(
        self, names: Mapping[str, str], model: type[WireModel], /, **filler: Any
    ) -> None:
        """Move the body's fields to the settings that `names` maps them to.

        `filler` stands in for the fields that `model` requires.
        """
        found = {key: self.body.pop(key) for key in names if key in self.body}
        read = structure(filler | found, model)
        self.settings |= {names[key]: getattr(read, key) for key in found}

    def take_member(self, key: str, member: str) -> Any:
        """Take one member of an object in the body, and the object too if that empties it."""
        rest = present(self.body.pop(key, {}))
        value = rest.pop(member, None)
        if rest:
            self.body[key] = rest
        return value

    def take_effort(self, key: str, member: str | None = None) -> None:
        """Take a reasoning effort, unless it is one that only this protocol's hosts know."""
        effort = self.body.get(key)
        if member:
            effort = effort.get(member) if isinstance(effort, dict) else None
        if effort in get_args(ReasoningEffort):
            taken = self.take_member(key, member) if member else self.body.pop(key)
            self.settings["reasoning_effort"] = taken

    # What does not fit

    def warn(self, message: str) -> None:
        """Add a warning, once."""
        self._warnings[message] = None

    def leave_out(self, fields: JsonObject, of: str) -> None:
        """Warn about each non-empty field that the import drops."""
        for name, value in fields.items():
            if value:
                self.warn(f"The field {name!r} of {of} was left out of the import.")

    def leave_out_of_message(self, fields: JsonObject, content: object) -> None:
        """As `leave_out`, but a call, a result or the only content among the fields is an error."""
        refuse_calls_in(fields)
        if not content:
            refuse_content_in(fields)
        self.leave_out(fields, "a message")

    def check_protocol(self, *marks: object) -> None:
        """Refuse a role, type or field that shows the JSON to be of another protocol."""
        for protocol, known in _MARKS.items():
            for mark in marks:
                if protocol != self._target.protocol and isinstance(mark, str) and mark in known:
                    raise RequestError(
                        f'{mark!r} is of another protocol. Try from_wire("{protocol}").'
                    )

    def replay(self, data: JsonObject) -> Replay:
        """`data`, to be sent back over this protocol."""
        return Replay(self._target.provider, self._target.protocol, data)

    def with_fields(self, part: Content, fields: JsonObject) -> Content:
        """`part`, keeping the fields of its block that it has no place for."""
        return evolve(part, replay=self.replay({FIELDS: fields})) if fields else part

    def stand_in(self, block: JsonObject) -> Text:
        """A block that no part fits. Other protocols are sent the text that it holds."""
        if not isinstance(kind := block.get("type"), str):
            raise RequestError("a piece of content has no type.")
        self.check_protocol(kind)
        refuse_calls_in(block)
        text = "\n".join([f"[{kind}]", *_descriptions(block)])
        return Text(text, replay=self.replay({BLOCK: block}))

    def without_kept(self, parts: list[Content], of: str) -> list[Content]:
        """`parts` without their replay data, for places where it cannot be sent. Warns of that."""
        for kept in (part.replay.data for part in parts if part.replay):
            self.leave_out(kept.get(FIELDS, {}), of)
            if BLOCK in kept:
                self.warn(f"The {kept[BLOCK]['type']} block of {of} was imported as text.")
        return [evolve(part, replay=None) if part.replay else part for part in parts]

    # Messages

    def add(self, role: Role, parts: Iterable[Part], *, join: bool = False) -> None:
        """Add a message. With `join`, it continues the last one if that has the same role."""
        if not (added := list(parts)):
            return
        if not (join and self._turns and self._turns[-1][0] == role):
            self._turns.append((role, []))
            if role != "tool":
                self._calls.close()
        self._turns[-1][1].extend(
            self._calls.add(part) if isinstance(part, ToolCall) else part for part in added
        )

    @property
    def ends_with_text(self) -> bool:
        """Whether the last part so far is text."""
        return bool(self._turns) and isinstance(self._turns[-1][1][-1], Text)

    def has_call(self, call_id: str) -> bool:
        """Whether a call with this id has been added."""
        return call_id in self._calls.names

    def decode(self, protocol: WireProtocol, reply: JsonObject) -> tuple[Part, ...]:
        """Decode `reply` into parts, as if the provider had just sent it."""
        self._replies += 1
        out = Assembler(self._target)
        # The id seeds those that are made up for calls without one.
        protocol.decoder(out).whole({"id": f"imported-{self._replies}", **reply})
        return out.response().message.parts

    def add_result(
        self, call_id: str | None, content: Iterable[Content], name: str | None = None, **flags: Any
    ) -> None:
        """Add a tool's result, paired with its call."""
        call_id, name = self._calls.answer(call_id, name)
        self.add("tool", [ToolResult(call_id, name, tuple(content), **flags)], join=True)


def _descriptions(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _descriptions(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, str) and key in (*_DESCRIPTIVE, "content"):
                yield item
            else:
                yield from _descriptions(item)
