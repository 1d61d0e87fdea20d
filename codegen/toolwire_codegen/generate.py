"""Run the stages for one `BuildTarget`: read the document, model it, and emit source text."""

import os
from pathlib import Path

import attrs

from toolwire_codegen.config import BuildTarget
from toolwire_codegen.emitting.client import emit_client
from toolwire_codegen.emitting.models import emit_models
from toolwire_codegen.emitting.output import MARK, generated_files, generated_text
from toolwire_codegen.emitting.package import emit_init, emit_project
from toolwire_codegen.emitting.python import docstring, formatted
from toolwire_codegen.errors import CodegenError, Note
from toolwire_codegen.manifest import MANIFEST, Manifest, dumps, read_manifest
from toolwire_codegen.modelling.api import Api
from toolwire_codegen.modelling.client.methods import plan_groups, plan_methods, settle_files
from toolwire_codegen.modelling.naming.namer import Choices, Namer
from toolwire_codegen.modelling.operations import read_api
from toolwire_codegen.modelling.selection import selectors
from toolwire_codegen.reading.load import load

# Lint rules that the document's text and names, or the user's ruff settings, could trigger.
_NOQA = "E501, E741, E742, E743, I001, RUF001, RUF002, RUF100"


@attrs.frozen
class Generated:
    """The output for one build target.

    Attributes:
        files: `None` marks a file that must not exist.
        project: Files to write only if they do not exist.
        removed: The Python names that the output had, and no longer has.
    """

    api: Api
    files: dict[Path, str | None]
    notes: list[Note]
    removed: list[str]
    project: dict[Path, str] = attrs.Factory(dict)


def generate(target: BuildTarget, *, strict: bool = True) -> Generated:
    """Generate a build target's files in memory. Unless `strict`, a selector may match nothing."""
    out, is_module = target.out, target.out.suffix == ".py"
    if is_module and target.client:
        raise CodegenError(f"{out}: a client needs a directory. For models alone, turn it off.")
    if is_module and target.project:
        raise CodegenError(f"{out}: a project needs a directory for its package.")
    previous = read_manifest(out)
    options = attrs.evolve(previous.options, **target.options)
    if options.tools and not target.client:
        raise CodegenError(f"{out}: tools make their calls through a client. Turn it on.")
    namer = Namer(
        options,
        previous.names,
        target.method_renames,
        target.class_renames,
        keeps_field_order=not is_module,
    )
    document = load(target.spec, target.overlays, target.ref_root)
    api = read_api(document, selectors(target.operations, target.tags), namer, strict=strict)
    notes = document.notes
    methods = plan_methods(api, notes) if target.client else []
    settle_files(api.definitions, methods)
    groups = plan_groups(api, methods) if target.client else []
    if namer.given.server != namer.given.first_server:
        reason = f"the client keeps calling {namer.given.server}, which is no longer the first"
        document.root["servers"].note(reason)
    removed = _removed(previous.names, namer.given)
    title = api.title or "the API"
    header = _header(f"{title}: the models.")
    models = emit_models(
        api.definitions, header=header, lenient=target.client, rich=options.rich_formats
    )
    if is_module:
        return Generated(api, {**formatted({out: models})}, sorted(set(notes)), removed)
    init = _header(f"{api.title or 'An API'} {api.version}".strip() + ".", "E402, ")
    modules = {"__init__.py": init + emit_init(client=target.client), "models.py": models}
    if target.client:
        modules |= emit_client(api, groups, lambda about: _header(f"{title}: {about}."))
    notes = sorted(set(notes))
    files: dict[Path, str | None] = dict.fromkeys(generated_files(out))
    files |= formatted({out / name: text for name, text in modules.items()})
    files[out / MANIFEST] = dumps(Manifest(options, target.inputs(), namer.given), notes)
    if not os.path.lexists(out / "py.typed") or generated_text(out / "py.typed"):
        files[out / "py.typed"] = f"# {MARK}\n"
    project = emit_project(api, groups, out) if target.project else {}
    return Generated(api, files, notes, removed, project)


def _removed(before: Choices, after: Choices) -> list[str]:
    """The names that are gone, without the fields or parameters of a class or method that is."""
    kept = after.python_names()
    return [
        n
        for n, owner in before.python_names().items()
        if n not in kept and (not owner or owner in kept)
    ]


def _header(about: str, more_rules: str = "") -> str:
    return f"# {MARK}\n# ruff: noqa: {more_rules}{_NOQA}\n{docstring(about)}\n"
