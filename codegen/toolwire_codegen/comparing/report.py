"""Format a list of changes as text or JSON."""

import json
from collections.abc import Iterator
from itertools import groupby

import attrs

from toolwire_codegen.comparing.apis import Change

_VALUES_SHOWN = 12  # Enum values or variants listed on one line; the rest become an ellipsis.


def as_json(changes: list[Change]) -> str:
    """The changes as JSON, each with all the operations that it affects."""
    listed = [attrs.asdict(change) for change in changes]
    return json.dumps({"breaking": any(c.breaking for c in changes), "changes": listed}, indent=2)


def as_lines(changes: list[Change]) -> Iterator[str]:
    """List each change under the first operation it affects. Breaking changes are printed last."""
    breaking = [change for change in changes if change.breaking]
    compatible = [change for change in changes if not change.breaking]
    for title, group in (("Compatible", compatible), ("Breaking", breaking)):
        if group:
            yield f"{title} changes"
            yield from listing(group if group is breaking else _merged(group))
            yield ""
    yield f"{len(breaking)} breaking, {len(compatible)} compatible." if changes else "No changes."


def _merged(changes: list[Change]) -> list[Change]:
    """Merge changes with the same path and message in several operations, such as a new status."""
    merged: dict[object, Change] = {}
    for index, change in enumerate(changes):
        path = change.uses[0].path
        key = (path, change.message) if path else index
        first = merged.setdefault(key, attrs.evolve(change, uses=[]))
        first.uses.extend(change.uses)
    return list(merged.values())


def listing(changes: list[Change]) -> Iterator[str]:
    """Group changes by operation, with changes of one kind at one path on a single line."""
    for operation, within in groupby(changes, lambda change: change.uses[0].operation):
        yield f"  {operation}"
        for (path, kind), alike in groupby(within, lambda c: (c.uses[0].path, c.kind)):
            first, *rest = alike
            message = first.message
            if rest and kind.startswith(("value-", "variant-")):
                details = [change.detail for change in (first, *rest)]
                more = ", …" if len(details) > _VALUES_SHOWN else ""
                shown = ", ".join(details[:_VALUES_SHOWN]) + more
                message = f"{len(details)} {kind.replace('-', 's ')}: {shown}"
            elif rest:
                message = "; ".join(dict.fromkeys(change.message for change in (first, *rest)))
            others = len(first.uses) - 1
            also = f" (and in {others} more operation{'s' * (others > 1)})" if others else ""
            yield f"    {path}{': ' if path else ''}{message}{also}"
