"""The interface that every wire protocol implements."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from attrs import field, frozen

from toolwire.runtime.framing import Framer, SseFramer

if TYPE_CHECKING:
    from toolwire.core.definitions import HostedTool
    from toolwire.core.parts import HostedItem, Part
    from toolwire.protocols.decoding.assembler import Assembler
    from toolwire.protocols.encoding.draft import Draft
    from toolwire.runtime import WireModel
    from toolwire.strict import Dialect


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


class Codec(NamedTuple):
    """A protocol's code for a chat call.

    Attributes:
        options: The generated model that `Request.options` must be.
        lower: Converts a draft to the protocol's wire format.
        decoder: Makes the decoder for one reply.
    """

    options: type[WireModel]
    lower: Callable[[Draft], Lowered]
    decoder: Callable[[Assembler], Decoder]


class NativeSearch(NamedTuple):
    """A protocol's own search for deferred tools.

    Attributes:
        tool: What `ToolSearch()` stands for.
        made: Whether an item of the history is one of its calls or results.
        can_load: Whether offering this tool lets the model reach deferred ones.
        mend: Repairs the rest of a reply from which searches were removed.
        needs_deferred: `tool` is refused unless some tool is deferred.
    """

    tool: HostedTool
    made: Callable[[HostedItem], bool]
    can_load: Callable[[object], bool]
    mend: Callable[[list[Part]], list[Part]] = list
    needs_deferred: bool = False


@frozen(eq=False)
class WireProtocol:
    """Describes a protocol.

    Attributes:
        codec, search: Functions that import that code, so that a program loads only what it uses.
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
    codec: Callable[[], Codec] = field(repr=False, kw_only=True)
    search: Callable[[], NativeSearch] | None = field(default=None, repr=False, kw_only=True)
    strict_mode: bool = field(default=False, repr=False, kw_only=True)

    @property
    def options_type(self) -> type[WireModel]:
        """The generated model that `Request.options` must be."""
        return self.codec().options

    def decoder(self, out: Assembler) -> Decoder:
        """A decoder for one reply."""
        return self.codec().decoder(out)
