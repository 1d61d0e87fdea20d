"""What a protocol is."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import Enum
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from attrs import field, frozen

from toolwire.runtime.framing import Framer, SseFramer

if TYPE_CHECKING:
    from toolwire.protocols.decoding.assembler import Assembler
    from toolwire.protocols.encoding.draft import Draft
    from toolwire.runtime import WireModel
    from toolwire.strict import Dialect

_load = cache(import_module)


class Target(NamedTuple):
    """Whom a request is for, as far as a protocol needs to know."""

    provider: str
    protocol: str
    model: str
    quirks: frozenset[Enum] = frozenset()


class Lowered(NamedTuple):
    """A request in a protocol's own terms. `path` is percent-encoded."""

    path: str
    body: WireModel
    headers: Mapping[str, str] = {}
    query: Mapping[str, str] = {}


class Decoder(Protocol):
    """Reads one reply. A payload with an `error` member never gets this far."""

    def event(self, name: bytes, data: Any) -> object:
        """Read one streamed payload, and return it as a generated model."""

    def whole(self, data: Any) -> object:
        """Read a reply that was not streamed, and return it as a generated model."""

    def close(self, *, marked: bool) -> None:
        """The stream ended, with `[DONE]` if `marked`. Call `finish` if that makes it whole."""


@frozen
class WireProtocol:
    """A protocol's facts, and its code, which is imported at first use.

    Attributes:
        dialect: Whose rules strict schemas follow; `None` if there is no `strict` flag.
        always_strict_output: An output schema is held to those rules whatever `strict` says.
        stateful: The server can keep a conversation, for `previous_response_id` to continue.
    """

    name: str
    dialect: Dialect | None = field(repr=False)
    max_name_length: int = field(repr=False)
    always_strict_output: bool = field(default=False, repr=False)
    stateful: bool = field(default=False, repr=False)
    framer: Callable[[int], Framer] = field(default=SseFramer, repr=False)

    @property
    def options_type(self) -> type[WireModel]:
        """The generated model that `Request.options` must be."""
        options: type[WireModel] = self._module("request").OPTIONS
        return options

    def lower(self, draft: Draft) -> Lowered:
        """Write `draft` in this protocol."""
        lowered: Lowered = self._module("request").lower(draft)
        return lowered

    def decoder(self, out: Assembler) -> Decoder:
        """A decoder for one reply."""
        decoder: Decoder = self._module("stream").Decoder(out)
        return decoder

    def _module(self, name: str) -> Any:
        return _load(f"{__package__}.{self.name}.{name}")
