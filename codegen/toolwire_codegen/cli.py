"""The `toolwire-codegen` command.

Exit status: 0 for success, 1 for stale output, a breaking change or drift, and 2 for bad input.
"""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from toolwire.errors import ConfigurationError
from toolwire.extras import needs_extra
from toolwire_codegen.config import FEATURES, BuildTarget, chosen_options, has_targets, read_targets
from toolwire_codegen.emitting import output
from toolwire_codegen.errors import CodegenError, Note, printable

_PYPROJECT = Path("pyproject.toml")
_PLACES_SHOWN = 5  # For each reason of a note. The manifest has them all.
_INTERRUPTED = 130  # The shell convention for Ctrl-C: 128 + SIGINT.


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if argv is None:
        # The process is ours. It builds millions of objects and drops few, so searching for cycles
        # only costs time, while it runs and again when it exits.
        gc.disable()
        atexit.register(gc.freeze)
    args = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # Commands import lazily, so that a missing `codegen` extra gets a clear message.
        with needs_extra("codegen"):
            return int(args.run(args))
    except (CodegenError, ConfigurationError) as error:
        print(f"error: {printable(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return _INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="toolwire-codegen", description="Typed asyncio clients from OpenAPI 3.0 to 3.2."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, about: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=about, description=about)

    def repeatable(to: argparse.ArgumentParser, flag: str, metavar: str, about: str) -> None:
        kind = Path if metavar == "FILE" else str
        to.add_argument(
            flag,
            action="append",
            default=[],
            type=kind,
            metavar=metavar,
            help=f"{about}; repeatable",
        )

    generate = command("generate", "Write a client, or every target in ./pyproject.toml.")
    generate.set_defaults(run=_generate)
    generate.add_argument("spec", nargs="?", type=Path, metavar="SPEC", help="JSON or YAML")
    generate.add_argument("--out", type=Path, metavar="DIR", help="the package to write")
    generate.add_argument("--no-client", action="store_true", help="write the models alone")
    generate.add_argument("--check", action="store_true", help="write nothing; exit 1 if stale")
    repeatable(generate, "--overlay", "FILE", "an OpenAPI overlay to apply first")
    for feature, about in FEATURES.items():
        generate.add_argument(
            f"--{feature}", dest=feature, action=argparse.BooleanOptionalAction, help=about
        )

    diff = command("diff", "List what changes on the wire; exit 1 if something breaks.")
    diff.set_defaults(run=_diff)
    diff.add_argument("old", type=Path, metavar="OLD")
    diff.add_argument("new", type=Path, metavar="NEW")
    diff.add_argument("--json", action="store_true", help="print JSON")
    diff.add_argument(
        "--package",
        type=Path,
        metavar="DIR",
        help="also list the names that this package would lose",
    )
    repeatable(diff, "--overlay", "FILE", "an OpenAPI overlay to apply to both")

    drift = command("drift", "Compare targets' documents with their vendors'; exit 1 on conflict.")
    drift.set_defaults(run=_drift)
    drift.add_argument("vendor_dir", type=Path, metavar="DIR", help="holds the vendors' documents")

    for subcommand in (generate, diff):
        about = "only this operationId, method or 'GET /path', where * matches anything"
        repeatable(subcommand, "--operation", "NAME", about)
        repeatable(subcommand, "--tag", "NAME", "only the operations with this tag")
        subcommand.add_argument(
            "--ref-root", type=Path, metavar="DIR", help="let references reach files under DIR"
        )
    for subcommand in (generate, drift):
        repeatable(subcommand, "--target", "NAME", "only this target of ./pyproject.toml")
    return parser


def _show(lines: Iterable[str]) -> None:
    try:
        print("\n".join(map(printable, lines)), flush=True)
    except BrokenPipeError:  # As with `| head`. Discard further output, but keep the exit status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _targets(args: argparse.Namespace) -> list[BuildTarget]:
    options = chosen_options({name: getattr(args, name) for name in FEATURES})
    if args.spec is None:
        selects = args.operation or args.tag
        if args.out or args.overlay or selects or args.ref_root or args.no_client or options:
            raise CodegenError("Name a document too: toolwire-codegen generate SPEC --out DIR.")
        return read_targets(_PYPROJECT, args.target)
    if args.out is None or args.target:
        raise CodegenError("With a document, pass --out DIR and no --target.")
    target = BuildTarget(
        name=str(args.out),
        spec=args.spec,
        out=args.out,
        client=not args.no_client,
        overlays=args.overlay,
        operations=args.operation,
        ref_root=args.ref_root,
        tags=args.tag,
        options=options,
    )
    return [target]


def _generate(args: argparse.Namespace) -> int:
    from toolwire_codegen.generate import generate

    results = {target.name: generate(target) for target in _targets(args)}
    files = {path: text for result in results.values() for path, text in result.files.items()}
    if args.check:
        stale = output.stale(files)
        advice = "Run the same command without --check." if stale else "Everything is up to date."
        _show([*(f"{path} is out of date." for path in stale), advice])
        return 1 if stale else 0
    changed = output.write(files)
    for name, result in results.items():
        api = result.api
        state = "written" if result.files.keys() & changed else "unchanged"
        counts = f"{len(api.operations)} operations, {len(api.definitions)} types"
        summary = f"{name}: {state}; {counts}, {len(result.notes)} skipped or degraded."
        _show([*_grouped(result.notes), summary])
    return 0


def _grouped(notes: Iterable[Note]) -> Iterator[str]:
    """Each reason once, with its places. Faults come last, and with every place."""
    places: dict[tuple[bool, str], list[str]] = {}
    for note in notes:
        places.setdefault((note.fault, note.reason), []).append(note.pointer)
    for (is_fault, reason), pointers in sorted(places.items()):
        if len(pointers) == 1:
            yield f"{pointers[0]}: {reason}"
            continue
        shown = pointers if is_fault else pointers[:_PLACES_SHOWN]
        yield f"{reason} ({len(pointers)} places)"
        yield from (f"  {pointer}" for pointer in shown)
        if len(shown) < len(pointers):
            yield f"  and {len(pointers) - len(shown)} more"


def _diff(args: argparse.Namespace) -> int:
    from toolwire_codegen.comparing import report
    from toolwire_codegen.comparing.apis import compare, narrowed
    from toolwire_codegen.comparing.python_names import lost_names
    from toolwire_codegen.generate import names_after
    from toolwire_codegen.manifest import read_manifest
    from toolwire_codegen.modelling.operations import read_api
    from toolwire_codegen.modelling.selection import selectors
    from toolwire_codegen.reading.load import load

    documents = [load(path, args.overlay, args.ref_root) for path in (args.old, args.new)]
    old, new = map(read_api, documents)
    old, new = narrowed(old, new, selectors(args.operation, args.tag))
    changes = compare(old, new)
    if package := args.package or _package_of(args.old):
        if not (manifest := read_manifest(package)).names.classes and not manifest.names.methods:
            raise CodegenError(f"{package} is not a generated package.")
        routes = [[operation.route for operation in api.operations] for api in (old, new)]
        selected = routes if args.operation or args.tag else [None, None]
        before, after = map(names_after, [manifest] * 2, documents, selected)
        # The package keeps a method's name when its `operationId` changes.
        changes = [change for change in changes if change.kind != "operation-renamed"]
        changes += lost_names(manifest.names, before, after)
    _show(report.as_json(changes).split("\n") if args.json else report.as_lines(changes))
    return 1 if any(change.breaking for change in changes) else 0


def _package_of(spec: Path) -> Path | None:
    """The existing output of the target in ./pyproject.toml that is generated from `spec`."""
    targets = read_targets(_PYPROJECT) if has_targets(_PYPROJECT) else []
    outs = (target.out for target in targets if target.spec.resolve() == spec.resolve())
    return next((out for out in outs if out.exists()), None)


def _drift(args: argparse.Namespace) -> int:
    from toolwire_codegen.comparing import drift

    targets = read_targets(_PYPROJECT, args.target)
    checked = [(target, target.drift) for target in targets if target.drift]
    if not checked:
        raise CodegenError(f"No target in {_PYPROJECT} has a `drift` file.")
    clean = True
    for target, settings in checked:
        found = drift.check_drift(target, settings, args.vendor_dir)
        _show(drift.as_lines(target.name, found, settings))
        clean &= found.clean
    return 0 if clean else 1
