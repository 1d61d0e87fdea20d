"""The interface that every wire protocol implements."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from attrs import field, frozen

from toolwire.protocols.target import Target
from toolwire.runtime.framing import Framer, SseFramer

if TYPE_CHECKING:
    from toolwire.protocols.decoding.assembler import Assembler
    from toolwire.protocols.encoding.draft import Draft
    from toolwire.runtime import WireModel
    from toolwire.strict import Dialect

__all__ = ["Decoder", "Lowered", "Target", "WireProtocol"]

_load = cache(import_module)


class Lowered(NamedTuple):
    """A request converted to one protocol's wire format. `path` is percent-encoded.

    Attributes:
        listed: Items that a header's comma-separated list must have, whoever else sets that header.
    """

    path: str
    body: WireModel
    headers: Mapping[str, str] = {}
    query: Mapping[str, str] = {}
    listed: Mapping[str, Sequence[str]] = {}


class Decoder(Protocol):
    """Decodes one reply. `Reader` raises on error payloads, so they never reach a decoder."""

    def event(self, name: bytes, data: Any) -> object:
        """Read one streamed payload, and return it as a generated model."""

    def whole(self, data: Any) -> object:
        """Read a reply that was not streamed, and return it as a generated model."""

    def close(self, *, marked: bool) -> None:
        """Handle the end of the stream, calling `Assembler.finish` if the reply is complete.

        `marked` is true if the stream ended with `[DONE]`.
        """


@frozen
class WireProtocol:
    """Describes a protocol. Its encoder and decoder are imported at first use.

    Attributes:
        dialect: Whose rules strict schemas follow; `None` if there is no `strict` flag.
        always_strict_output: An output schema must follow those rules even if `strict` is not set.
        strict_mode: Tools have no flag, but a request whose tools are all strict has a mode.
        stateful: The server can keep a conversation, for `previous_response_id` to continue.
    """

    name: str
    dialect: Dialect | None = field(repr=False)
    max_name_length: int = field(repr=False)
    always_strict_output: bool = field(default=False, repr=False)
    stateful: bool = field(default=False, repr=False)
    framer: Callable[[int], Framer] = field(default=SseFramer, repr=False)
    strict_mode: bool = field(default=False, repr=False, kw_only=True)

    @property
    def options_type(self) -> type[WireModel]:
        """The generated model that `Request.options` must be."""
        options: type[WireModel] = self._module("request").OPTIONS
        return options

    def lower(self, draft: Draft) -> Lowered:
        """Convert `draft` to this protocol's wire format."""
        lowered: Lowered = self._module("request").lower(draft)
        return lowered

    def decoder(self, out: Assembler) -> Decoder:
        """A decoder for one reply."""
        decoder: Decoder = self._module("stream").Decoder(out)
        return decoder

    def _module(self, name: str) -> Any:
        return _load(f"{__package__}.{self.name}.{name}")
