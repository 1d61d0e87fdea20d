"""Build targets: which document to generate from, and where the output goes."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from toolwire import userfiles
from toolwire.errors import ConfigurationError
from toolwire_codegen.errors import CodegenError

_TABLE = "tool.toolwire-codegen.targets"
_SETTINGS = {"spec": str, "out": str, "client": bool, "overlays": list, "operations": list}
_SETTINGS |= {"ref-root": str, "drift": str, "tags": list, "project": bool, "accepted-breaks": str}
_SETTINGS |= {"rename-methods": dict, "rename-classes": dict}

FEATURES = {
    "tools": "also write `tools.make_tools`, which offers the operations to a model",
    "group-by-tag": "group the methods by tag, as in `client.issues.create`",
    "rich-formats": "use datetime, date, UUID and Decimal for their string formats",
}
"""The optional features of a package, by the name of their setting and command-line flag."""
_SETTINGS |= dict.fromkeys(FEATURES, bool)


@attrs.frozen(kw_only=True)
class Options:
    """How a package is generated. Its manifest keeps these for the next run."""

    tools: bool = False
    group_by_tag: bool = False
    rich_formats: bool = False


@attrs.frozen(kw_only=True)
class Inputs:
    """What a package is generated from, besides its document. Paths are relative to the package."""

    overlays: list[str] = attrs.Factory(list)
    operations: list[str] = attrs.Factory(list)
    tags: list[str] = attrs.Factory(list)
    ref_root: str | None = None


@attrs.frozen(kw_only=True)
class BuildTarget:
    """One document and its output: a package, or one module of models if `out` ends in `.py`."""

    name: str
    spec: Path
    out: Path
    client: bool = True
    overlays: Sequence[Path] = ()
    operations: Sequence[str] = ()
    ref_root: Path | None = None
    drift: Path | None = None
    tags: Sequence[str] = ()
    options: Mapping[str, bool] = attrs.Factory(dict)
    """The fields of `Options` that were set. The others stay as the manifest has them."""
    method_renames: Mapping[str, str] = attrs.Factory(dict)
    class_renames: Mapping[str, str] = attrs.Factory(dict)
    project: bool = False
    accepted_breaks: Path | None = None

    def inputs(self) -> Inputs:
        """What the manifest is to record of this target."""

        def relative(path: Path) -> str:
            return Path(os.path.relpath(path.resolve(), self.out.resolve())).as_posix()

        return Inputs(
            overlays=[relative(overlay) for overlay in self.overlays],
            operations=list(self.operations),
            tags=list(self.tags),
            ref_root=relative(self.ref_root) if self.ref_root else None,
        )

    def completed(self, recorded: Inputs, *, keep_overlays: bool = True) -> "BuildTarget":
        """This target from the command line, with what it leaves out as the last run had it."""

        def located(path: str) -> Path:
            return Path(os.path.relpath(self.out.resolve() / path))

        kept = [located(path) for path in recorded.overlays if keep_overlays and not self.overlays]
        if missing := [path for path in kept if not path.is_file()]:
            raise CodegenError(
                f"{self.out} was generated with the overlay {missing[0]}, which is not there. "
                "Pass --overlay with its new place, or --no-overlay to do without."
            )
        selection = self if self.operations or self.tags else recorded
        return attrs.evolve(
            self,
            overlays=self.overlays or kept,
            operations=[] if selection.operations == ["*"] else selection.operations,
            tags=[] if selection.operations == ["*"] else selection.tags,
            ref_root=self.ref_root or (located(recorded.ref_root) if recorded.ref_root else None),
        )


def chosen_options(features: Mapping[str, bool | None]) -> dict[str, bool]:
    """The fields of `Options` for the `FEATURES` that are not `None`."""
    return {name.replace("-", "_"): on for name, on in features.items() if on is not None}


def read_text(path: Path) -> str:
    """The text of a file of settings."""
    try:
        return userfiles.read_text(path)
    except ConfigurationError as error:
        raise CodegenError(f"{path}: {error}") from None


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file, raising `CodegenError` if it is unreadable or invalid."""
    try:
        return tomllib.loads(read_text(path))
    except ValueError as error:
        raise CodegenError(f"{path}: not valid TOML: {error}.") from None


def check_table(table: Any, kinds: Mapping[str, type], needed: Sequence[str], place: str) -> None:
    """Refuse a table with a key that is missing, unknown or of the wrong type."""
    for key in needed:
        if not isinstance(table, dict) or key not in table:
            raise CodegenError(f"{place}: `{key}` is missing.")
    for key, value in table.items():
        if key not in kinds:
            raise CodegenError(f"{place}: `{key}` is not one of {', '.join(kinds)}.")
        if not isinstance(value, kinds[key]):
            raise CodegenError(f"{place}: `{key}` must be a {kinds[key].__name__}.")
        if key in needed and value == "":
            raise CodegenError(f"{place}: `{key}` is empty.")


def _tables(pyproject: Path) -> dict[str, Any]:
    tables: Any = read_toml(pyproject) if pyproject.exists() else {}
    for key in _TABLE.split("."):
        tables = tables.get(key) if isinstance(tables, dict) else None
    return tables if isinstance(tables, dict) else {}


def has_targets(pyproject: Path) -> bool:
    """Whether pyproject.toml exists and declares a build target."""
    return bool(_tables(pyproject))


def read_targets(pyproject: Path, wanted: Sequence[str] = ()) -> list[BuildTarget]:
    """Read the build targets named in `wanted` from pyproject.toml, or all if it is empty."""
    if not (tables := _tables(pyproject)):
        raise CodegenError(f"Pass a document and --out, or add [{_TABLE}.NAME] to {pyproject}.")
    if unknown := [name for name in wanted if name not in tables]:
        raise CodegenError(f"{pyproject} has no target {unknown[0]!r}, only {', '.join(tables)}.")
    targets = [_target(name, table, pyproject) for name, table in tables.items()]
    if len({target.out.resolve() for target in targets}) < len(targets):
        raise CodegenError(f"{pyproject}: two targets have the same `out`.")
    return [target for target in targets if not wanted or target.name in wanted]


def _target(name: str, table: Any, pyproject: Path) -> BuildTarget:
    check_table(table, _SETTINGS, ("spec", "out"), f"{pyproject} [{_TABLE}.{name}]")
    base = pyproject.parent
    return BuildTarget(
        name=name,
        spec=base / table["spec"],
        out=base / table["out"],
        client=table.get("client", True),
        overlays=[base / str(overlay) for overlay in table.get("overlays", ())],
        operations=[str(operation) for operation in table.get("operations", ())],
        ref_root=base / table["ref-root"] if "ref-root" in table else None,
        drift=base / table["drift"] if "drift" in table else None,
        project=table.get("project", False),
        accepted_breaks=base / table["accepted-breaks"] if "accepted-breaks" in table else None,
        tags=[str(tag) for tag in table.get("tags", ())],
        options=chosen_options({feature: table.get(feature, False) for feature in FEATURES}),
        method_renames={key: str(new) for key, new in table.get("rename-methods", {}).items()},
        class_renames={key: str(new) for key, new in table.get("rename-classes", {}).items()},
    )
