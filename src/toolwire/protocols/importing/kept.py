"""What an import keeps for its own protocol, and how that gets back into a request body.

A body does not say which provider it was for, so its replay data belongs to `ANY_PROVIDER` of that
protocol. Settings that `Request` has no field for are `KeptSettings`. Content keeps the fields that
its part lacks; or, if no part fits it, the whole block, behind a `Text` that describes it.
"""

from typing import Any, TypeVar

from attrs import evolve, field, frozen

from toolwire.core.parts import Content, Replay
from toolwire.core.request import Request
from toolwire.errors import DecodeError
from toolwire.protocols.base import WireProtocol
from toolwire.protocols.encoding.draft import Draft
from toolwire.protocols.target import Target
from toolwire.runtime import Unknown, WireModel, structure, unstructure
from toolwire.runtime.jsonio import JsonObject

ModelT = TypeVar("ModelT", bound=WireModel)

ANY_PROVIDER = "*"

# The keys in a part's replay data. They are stored with conversations.
FIELDS, BLOCK = "imported_fields", "imported_block"

_CACHE_KEYS = ("cache_control", "prompt_cache_breakpoint")
_WIRE = "toolwire.wire."  # Another protocol's options are a mistake, and stay an error.


@frozen
class KeptSettings:
    """As `Request.options`: settings in one protocol's JSON, which other protocols leave out."""

    protocol: str
    settings: JsonObject = field(hash=False, repr=lambda settings: f"<{', '.join(settings)}>")


def resolve_settings(request: Request[Any], protocol: WireProtocol) -> Request[Any]:
    """`request`, with its options in the protocol's own model, which is what protocols read.

    They may come as `KeptSettings`, or as a model that the user generated from a vendor's document.
    """
    if (kept := request.options) is None:
        return request
    is_ours = isinstance(kept, protocol.options_type) or type(kept).__module__.startswith(_WIRE)
    if isinstance(kept, WireModel) and not is_ours:
        kept = KeptSettings(protocol.name, unstructure(kept))
    if not isinstance(kept, KeptSettings):
        return request
    if kept.protocol != protocol.name:
        warning = (
            f"Settings imported from {kept.protocol} were left out: {', '.join(kept.settings)}."
        )
        return evolve(request, options=None, warnings=(*request.warnings, warning))
    # A value that our schema does not describe still goes out, as an undeclared field.
    declared = {k: v for k, v in kept.settings.items() if _fits({k: v}, protocol.options_type)}
    options = structure(declared, protocol.options_type)
    options.extra |= {key: value for key, value in kept.settings.items() if key not in declared}
    return evolve(request, options=options)


def _fits(data: JsonObject, model: type[WireModel]) -> bool:
    try:
        structure(data, model)
    except DecodeError:
        return False
    return True


def is_for(target: Target, replay: Replay) -> bool:
    """Whether `replay` may be sent to `target`."""
    return replay.protocol == target.protocol and replay.provider in (target.provider, ANY_PROVIDER)


def warn_if_kept(draft: Draft, replay: Replay | None) -> None:
    """Warn of what an import kept in `replay`, if this request cannot carry it."""
    if replay is None or is_for(draft.target, replay):
        return
    if block := replay.data.get(BLOCK):
        draft.warn(f"A {block.get('type')} block imported from {replay.protocol} went as text.")
    elif fields := replay.data.get(FIELDS):
        draft.warn(f"Fields imported from {replay.protocol} were left out: {', '.join(fields)}.")


def restore(draft: Draft, part: Content, lowered: ModelT) -> ModelT | Unknown:
    """`lowered`, which is `part` on the wire, with what an import kept of it."""
    if part.replay is None or not is_for(draft.target, part.replay):
        return lowered
    if block := part.replay.data.get(BLOCK):
        hints = {key: value for key, value in unstructure(lowered).items() if key in _CACHE_KEYS}
        return Unknown(block | hints)
    lowered.extra |= part.replay.data.get(FIELDS, {})
    return lowered
