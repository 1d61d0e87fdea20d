"""Check your own document against a vendor's, treating yours as the old side of a `diff`."""

from collections.abc import Iterator
from pathlib import Path

import attrs

from toolwire.runtime.openapi import Server
from toolwire_codegen.comparing import report
from toolwire_codegen.comparing.apis import Change, compare
from toolwire_codegen.config import BuildTarget, check_table, read_toml
from toolwire_codegen.modelling.operations import read_api
from toolwire_codegen.modelling.selection import matches_glob, selectors
from toolwire_codegen.reading.load import load

# Not conflicts: our types may be looser than the vendor's, and we omit servers, security
# and limits.
_NO_CONFLICT = {"type-specified", "values-limited", "security-changed", "server-changed"}
_NO_CONFLICT |= {"limit-tightened", "limit-loosened", "limit-changed", "default-changed"}
# Always conflicts, even in responses: a value that only our document has may be a typo.
_ONLY_OURS = {"value-removed", "variant-removed"}


@attrs.frozen
class Drift:
    """The result of comparing a build target's document with its vendor's."""

    vendor: Path
    conflicts: list[Change]
    explained: int
    outdated: list[str]
    """Listed exceptions that are no longer conflicts."""
    gaps: list[Change]
    """What the vendor has and we lack."""

    @property
    def clean(self) -> bool:
        """Whether every conflict is a listed exception, and every exception is still a conflict."""
        return not self.conflicts and not self.outdated


def identity(change: Change) -> str:
    """The text that identifies a conflict in a drift file's `conflicts` list."""
    return f"{change.direction} {change.subject}: {change.kind} {change.detail}".strip()


def _covers(pattern: str, change: Change) -> bool:
    return matches_glob(pattern, identity(change))


def check_drift(target: BuildTarget, settings: Path, vendor_dir: Path) -> Drift:
    """Compare a build target's document with the vendor document named in `settings`."""
    table = read_toml(settings)
    kinds = {"document": str, "base-path": str, "overlays": list, "exception": list}
    check_table(table, kinds, ["document"], str(settings))
    listed: list[str] = []
    for number, exception in enumerate(table.get("exception", ()), 1):
        kinds = {"reason": str, "conflicts": list}
        check_table(exception, kinds, list(kinds), f"{settings}, exception {number}")
        listed += map(str, exception["conflicts"] if exception["reason"].strip() else ())
    vendor = vendor_dir / table["document"]
    overlays = [settings.parent / str(overlay) for overlay in table.get("overlays", ())]
    selected = selectors(target.operations, target.tags)
    ours = read_api(load(target.spec, target.overlays, target.ref_root), selected)
    if "base-path" in table:
        ours = attrs.evolve(ours, server=Server(table["base-path"]))
    changes = compare(ours, read_api(load(vendor, overlays)))
    conflicts = [change for change in changes if _is_conflict(change)]
    unexplained = [c for c in conflicts if not any(_covers(pattern, c) for pattern in listed)]
    return Drift(
        vendor=vendor,
        conflicts=unexplained,
        explained=len(conflicts) - len(unexplained),
        outdated=[pattern for pattern in listed if not any(_covers(pattern, c) for c in conflicts)],
        gaps=[c for c in changes if c.kind.endswith("-added") and not _is_conflict(c)],
    )


def _is_conflict(change: Change) -> bool:
    return change.kind in _ONLY_OURS or (change.breaking and change.kind not in _NO_CONFLICT)


def as_lines(name: str, drift: Drift, settings: Path) -> Iterator[str]:
    """The report: the vendor's additions, then conflicts and outdated exceptions, then totals."""
    inside = [gap for gap in drift.gaps if gap.kind != "operation-added"]
    if inside:
        yield f"{name}: what {drift.vendor.name} adds to the operations that we use"
        yield from report.listing(inside)
    if drift.conflicts:
        yield f"{name}: conflicts. Fix the schema, or give each a reason in {settings}"
    for conflict in drift.conflicts:
        yield f'  "{identity(conflict)}"'
        yield f"      going from ours to the vendor's: {conflict.message}"
    if drift.outdated:
        yield f"{name}: no longer conflicts. Remove them from {settings}"
        yield from (f'  "{listed}"' for listed in drift.outdated)
    yield (
        f"{name}: {len(drift.conflicts)} unexplained conflicts, {drift.explained} explained; "
        f"the vendor has {len(inside)} more fields, values and variants, "
        f"and {len(drift.gaps) - len(inside)} more operations."
    )
