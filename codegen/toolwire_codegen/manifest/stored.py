"""Write and read `toolwire-codegen.json`, in its present format and in earlier ones."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs
import cattrs

from toolwire_codegen.config import Inputs, Options
from toolwire_codegen.emitting.output import MARK, generated_sources, generated_text
from toolwire_codegen.errors import CodegenError, Note
from toolwire_codegen.manifest.code import PackageCode, read_code
from toolwire_codegen.manifest.recovering import (
    from_first_format,
    from_second_format,
    recover_classes,
)
from toolwire_codegen.modelling.naming.identifiers import is_usable
from toolwire_codegen.modelling.naming.namer import Choices, Table

MANIFEST = "toolwire-codegen.json"
VERSION = 3


@attrs.frozen
class Manifest:
    """What one run recorded. The default stands for a package that does not exist yet."""

    options: Options = attrs.Factory(Options)
    inputs: Inputs = attrs.Factory(Inputs)
    names: Choices = attrs.Factory(Choices)


def dumps(manifest: Manifest, notes: Iterable[Note]) -> str:
    """The text of the file."""
    tables = cattrs.Converter(omit_if_default=True).unstructure(manifest.names)
    written = {
        "about": MARK,
        "version": VERSION,
        "options": attrs.asdict(manifest.options),
        "inputs": attrs.asdict(manifest.inputs),
        "notes": [{"pointer": note.pointer, "reason": note.reason} for note in notes],
        "names": {
            kind: dict(sorted(table.items())) if isinstance(table, dict) else table
            for kind, table in tables.items()
        },
    }
    return json.dumps(written, indent=2) + "\n"


def read_manifest(out: Path) -> Manifest:
    """What the last run recorded about `out`, which is a package or a module of models."""
    if out.suffix == ".py":
        return Manifest(names=Choices(classes=recover_classes(_code(out).definitions, {})))
    path = out / MANIFEST
    if not path.is_file():
        return Manifest()
    try:
        manifest = _parsed(json.loads(path.read_bytes()), out)
    except (OSError, ValueError, LookupError, TypeError, cattrs.BaseValidationError):
        manifest = None
    if manifest and all(map(_are_usable, _scopes(manifest.names))):
        return manifest
    if generated_text(path) is None and generated_text(out / "models.py") is None:
        return Manifest()  # Someone else's file, which writing will refuse to replace.
    raise CodegenError(f"{path} is damaged. Restore it, or delete it to assign all names again.")


def _parsed(data: Any, out: Path) -> Manifest:
    names = data["names"]
    if "version" not in data:
        methods, classes = (cattrs.structure(names[key], Table) for key in ("methods", "classes"))
        return Manifest(names=from_first_format(_code(out), methods, classes))
    if data["version"] > VERSION:
        raise CodegenError(f"{out / MANIFEST} is from a newer toolwire. Upgrade to regenerate.")
    if not isinstance(names, dict):
        raise TypeError("cattrs would take a list for an object without keys")
    manifest = cattrs.structure(data, Manifest)
    if data["version"] < VERSION:
        return attrs.evolve(manifest, names=from_second_format(_code(out), manifest.names))
    return manifest


def _code(out: Path) -> PackageCode:
    return read_code(generated_sources(out), out)


def _scopes(names: Choices) -> Iterator[list[str]]:
    """Every text in the manifest that would become code, in the groups that share a scope."""
    nested = [*names.companions.values(), *names.parameters.values(), *names.grouped.values()]
    fields = [record.fields or {} for record in names.classes.values()]
    for table in (names.methods, names.groups, *nested, *fields):
        yield list(table.values())
    yield list(names.classes)


def _are_usable(names: list[str]) -> bool:
    return all(map(is_usable, names)) and len(set(names)) == len(names)
