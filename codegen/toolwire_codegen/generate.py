"""Run the stages for one `BuildTarget`: read the document, model it, and emit source text."""

import json
import os
from pathlib import Path

import attrs

from toolwire_codegen.config import BuildTarget
from toolwire_codegen.emitting.client import emit_client
from toolwire_codegen.emitting.models import emit_models
from toolwire_codegen.emitting.output import MARK, generated_text
from toolwire_codegen.emitting.python import docstring
from toolwire_codegen.errors import CodegenError, Note
from toolwire_codegen.modelling.api import Api
from toolwire_codegen.modelling.methods import plan_methods, settle_files
from toolwire_codegen.modelling.operations import read_api
from toolwire_codegen.reading.load import load

MANIFEST = "toolwire-codegen.json"

# Lint rules that the document's text and names, or the user's ruff settings, could trigger.
_NOQA = "# ruff: noqa: E501, E741, E742, E743, I001, RUF001, RUF002, RUF100"


@attrs.frozen
class Generated:
    """The output for one build target. In `files`, `None` marks a file that must not exist."""

    api: Api
    files: dict[Path, str | None]
    notes: list[Note]


def generate(target: BuildTarget) -> Generated:
    """Generate a build target's files in memory, without writing them."""
    out, is_module = target.out, target.out.suffix == ".py"
    if is_module and target.client:
        raise CodegenError(f"{out}: a client needs a directory. For models alone, turn it off.")
    document = load(target.spec, target.overlays, target.ref_root)
    api = read_api(document, target.operations, {} if is_module else _previous_names(out))
    methods = plan_methods(api, document.notes) if target.client else []
    settle_files(api.definitions, methods)
    notes = sorted(set(document.notes))
    title = api.title or "the API"
    header = _header(f"{title}: the models.")
    models = emit_models(api.definitions, header=header, lenient=target.client)
    if is_module:
        return Generated(api, {out: models}, notes)
    header = _header(f"{title}: the client.")
    files = {
        out / "__init__.py": _package(api, client=target.client),
        out / "models.py": models,
        out / "client.py": emit_client(api, methods, header=header) if target.client else None,
        out / MANIFEST: _manifest(api, notes),
    }
    if not os.path.lexists(out / "py.typed") or generated_text(out / "py.typed"):
        files[out / "py.typed"] = f"# {MARK}\n"
    return Generated(api, files, notes)


def _header(about: str) -> str:
    return f"# {MARK}\n{_NOQA}\n{docstring(about)}\n"


def _package(api: Api, *, client: bool) -> str:
    header = _header(f"{api.title or 'An API'} {api.version}".strip() + ".")
    if not client:
        return f'{header}\nfrom . import models\n\n__all__ = ["models"]\n'
    imports = "from . import models\nfrom .client import Client"
    return f'{header}\n{imports}\n\n__all__ = ["Client", "models"]\n'


def _manifest(api: Api, notes: list[Note]) -> str:
    names = {group: dict(sorted(given.items())) for group, given in api.names.items()}
    manifest = {"about": MARK, "notes": [attrs.asdict(note) for note in notes], "names": names}
    return json.dumps(manifest, indent=2) + "\n"


def _previous_names(out: Path) -> dict[str, dict[str, str]]:
    """Read the last run's names from the manifest, so that additions cannot take them."""
    text = generated_text(out / MANIFEST)
    if text is None:
        return {}
    try:
        names = json.loads(text)["names"]
        return {
            group: {key: name for key, name in names[group].items() if name.isidentifier()}
            for group in ("classes", "methods")
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        raise CodegenError(f"{out / MANIFEST} is damaged. Restore it, or delete it.") from None
