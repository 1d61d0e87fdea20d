"""`toolwire-codegen.json`: the names and options of a package, which the next run starts from."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs
import cattrs

from toolwire_codegen.config import Options
from toolwire_codegen.emitting.output import MARK, generated_text
from toolwire_codegen.errors import CodegenError, Note
from toolwire_codegen.modelling.naming import Names

MANIFEST = "toolwire-codegen.json"
VERSION = 2


@attrs.frozen
class Manifest:
    """What one run recorded. The default stands for a package that does not exist yet."""

    options: Options = attrs.Factory(Options)
    names: Names = attrs.Factory(Names)


def dumps(manifest: Manifest, notes: Iterable[Note]) -> str:
    """The text of the file."""
    names = {kind: _sorted(table) for kind, table in attrs.asdict(manifest.names).items()}
    written = {
        "about": MARK,
        "version": VERSION,
        "options": attrs.asdict(manifest.options),
        "notes": [attrs.asdict(note) for note in notes],
        "names": names,
    }
    return json.dumps(written, indent=2) + "\n"


def _sorted(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in sorted(table.items()) if value}


def read_manifest(out: Path) -> Manifest:
    """What the last run recorded about the package `out`."""
    path = out / MANIFEST
    text = generated_text(path)
    if text is None:
        return Manifest()
    try:
        data = json.loads(text)
        if data.get("version", 1) > VERSION:
            raise CodegenError(f"{path} is from a newer toolwire. Upgrade toolwire to regenerate.")
        if "version" not in data:
            data["options"] = {"legacy": True}
        return cattrs.structure(data, Manifest)
    except (ValueError, LookupError, TypeError, AttributeError, cattrs.BaseValidationError):
        raise CodegenError(f"{path} is damaged. Restore it, or delete it.") from None
