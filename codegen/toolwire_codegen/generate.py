"""Run the stages for one `BuildTarget`: read the document, model it, and emit source text."""

import os
from collections.abc import Sequence
from pathlib import Path

import attrs

from toolwire_codegen.config import BuildTarget
from toolwire_codegen.emitting.client import emit_client
from toolwire_codegen.emitting.models import emit_models
from toolwire_codegen.emitting.output import MARK, generated_files, generated_text
from toolwire_codegen.emitting.python import docstring, formatted
from toolwire_codegen.errors import CodegenError, Note
from toolwire_codegen.manifest import MANIFEST, Manifest, dumps, read_manifest
from toolwire_codegen.modelling.api import Api
from toolwire_codegen.modelling.client.methods import plan_groups, plan_methods, settle_files
from toolwire_codegen.modelling.naming.namer import Choices, Namer
from toolwire_codegen.modelling.operations import read_api
from toolwire_codegen.modelling.selection import selectors
from toolwire_codegen.reading.document import Document
from toolwire_codegen.reading.load import load

# Lint rules that the document's text and names, or the user's ruff settings, could trigger.
_NOQA = "# ruff: noqa: E501, E741, E742, E743, I001, RUF001, RUF002, RUF100"


@attrs.frozen
class Generated:
    """The output for one build target. In `files`, `None` marks a file that must not exist."""

    api: Api
    files: dict[Path, str | None]
    notes: list[Note]


def names_after(manifest: Manifest, document: Document, routes: Sequence[str] | None) -> Choices:
    """The names that a package would have if it were regenerated, for `routes` or for all."""
    if routes is not None and not routes:
        return Choices()
    namer = Namer(manifest.options, manifest.names)
    api = read_api(document, routes or (), namer)
    plan_groups(api, plan_methods(api, []))
    return namer.given


def generate(target: BuildTarget) -> Generated:
    """Generate a build target's files in memory, without writing them."""
    out, is_module = target.out, target.out.suffix == ".py"
    if is_module and target.client:
        raise CodegenError(f"{out}: a client needs a directory. For models alone, turn it off.")
    previous = read_manifest(out)
    options = attrs.evolve(previous.options, **target.options)
    if options.tools and not target.client:
        raise CodegenError(f"{out}: tools make their calls through a client. Turn it on.")
    namer = Namer(options, previous.names, target.method_renames, target.class_renames)
    document = load(target.spec, target.overlays, target.ref_root)
    api, notes = (
        read_api(document, selectors(target.operations, target.tags), namer),
        document.notes,
    )
    methods = plan_methods(api, notes) if target.client else []
    settle_files(api.definitions, methods)
    title = api.title or "the API"
    header = _header(f"{title}: the models.")
    models = emit_models(
        api.definitions, header=header, lenient=target.client, rich=options.rich_formats
    )
    if is_module:
        return Generated(api, {**formatted({out: models})}, sorted(set(notes)))
    modules = {"__init__.py": _package(api, client=target.client), "models.py": models}
    if target.client:
        modules |= emit_client(api, methods, lambda about: _header(f"{title}: {about}."))
    notes = sorted(set(notes))
    files: dict[Path, str | None] = dict.fromkeys(generated_files(out))
    files |= formatted({out / name: text for name, text in modules.items()})
    files[out / MANIFEST] = dumps(Manifest(options, namer.given), notes)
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
