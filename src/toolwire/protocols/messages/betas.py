"""Finds the beta features that a Messages request uses, each of which it must name in a header."""

from toolwire.core.compaction import is_compaction, is_signed
from toolwire.protocols.encoding.draft import Draft
from toolwire.runtime.jsonio import JsonObject

HEADER = "anthropic-beta"
BLOCK_BINDING = "thinking-binding-controls-2026-08-01"

_IN_BAND_COMPACTION = "compact-2026-01-12"
_ON_DEMAND_COMPACTION = "compact-2026-09-04"
_CLEARING = "context-management-2025-06-27"
_COMPACT_EDIT = "compact_20260112"


def betas(draft: Draft) -> tuple[list[str], JsonObject | None]:
    """The request's betas, and the `context_management` to send if it needs one and has none."""
    signed = {
        is_signed(part)
        for message in (draft.messages if "hosted" in draft.traits else ())
        if message.role == "assistant"
        for part in message.parts
        if is_compaction(part)
    }
    types = _edit_types(draft.overrides)
    on_demand = True in signed or "compaction" in draft.overrides
    used = {
        _IN_BAND_COMPACTION: False in signed or compacts_in_band(draft.overrides),
        _ON_DEMAND_COMPACTION: on_demand,
        _CLEARING: any(type.startswith("clear_") for type in types),
        BLOCK_BINDING: draft.override("thinking", "block_binding") is not None,
    }
    # An in-band block is read under the edit that made it, which on-demand compaction refuses.
    needs_edit = False in signed and not on_demand and "context_management" not in draft.overrides
    management = {"edits": [{"type": _COMPACT_EDIT}]} if needs_edit else None
    return [beta for beta, is_used in used.items() if is_used], management


def compacts_in_band(settings: JsonObject) -> bool:
    """Whether these fields of a request ask for compaction during the call."""
    return any(type.startswith("compact_") for type in _edit_types(settings))


def _edit_types(settings: JsonObject) -> list[str]:
    management = settings.get("context_management")
    edits = management.get("edits") if isinstance(management, dict) else None
    if not isinstance(edits, list):
        return []
    return [str(edit.get("type")) for edit in edits if isinstance(edit, dict)]
