"""Format a list of changes as text or JSON, less the breaks that the user has accepted."""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import attrs

from toolwire_codegen.comparing.apis import Change
from toolwire_codegen.config import read_text
from toolwire_codegen.errors import printable
from toolwire_codegen.modelling.selection import matches_glob

_VALUES_SHOWN = 12  # Enum values or variants listed on one line; the rest become an ellipsis.


def with_accepted(changes: list[Change], path: Path) -> list[Change]:
    """Mark the breaks that a file lists, one on each line as `diff --target` prints it."""
    lines = (" ".join(line.split()) for line in read_text(path).splitlines())
    patterns = [line for line in lines if line and not line.startswith("#")]

    def is_accepted(change: Change) -> bool:
        line = " ".join(printable(f"{change.subject}: {change.message}").split())
        return change.breaking and any(matches_glob(pattern, line) for pattern in patterns)

    return [
        attrs.evolve(c, breaking=False, accepted=True) if is_accepted(c) else c for c in changes
    ]


def as_json(changes: list[Change]) -> str:
    """The changes as JSON, each with all the operations that it affects."""
    listed = [attrs.asdict(change) for change in changes]
    return json.dumps({"breaking": any(c.breaking for c in changes), "changes": listed}, indent=2)


def as_lines(changes: list[Change]) -> Iterator[str]:
    """List each change under the first operation it affects. Breaking changes are printed last."""
    breaking = [change for change in changes if change.breaking]
    compatible = [change for change in changes if not (change.breaking or change.accepted)]
    accepted = [change for change in changes if change.accepted]
    for title, group in (
        ("Compatible", compatible),
        ("Accepted", accepted),
        ("Breaking", breaking),
    ):
        if group:
            yield f"{title} changes"
            yield from listing(_merged(group) if group is compatible else group)
            yield ""
    reviewed = f" {len(accepted)} accepted," if accepted else ""
    yield (
        f"{len(breaking)} breaking,{reviewed} {len(compatible)} compatible."
        if changes
        else "No changes."
    )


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
            if path == first.subject:  # A package's change has its own line, to be accepted alone.
                yield from (f"    {path}: {change.message}" for change in (first, *rest))
                continue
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
