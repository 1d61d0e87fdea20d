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
from typing import TYPE_CHECKING

import attrs

from toolwire.errors import ConfigurationError
from toolwire.extras import needs_extra
from toolwire_codegen.config import FEATURES, BuildTarget, chosen_options, has_targets, read_targets
from toolwire_codegen.emitting import output
from toolwire_codegen.errors import CodegenError, Note, printable

if TYPE_CHECKING:
    from toolwire_codegen.comparing.apis import Change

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
    parser = _parser()
    args, rest = parser.parse_known_args(argv)
    if hasattr(args, "documents") and not any(word.startswith("-") for word in rest):
        args.documents += map(Path, rest)  # argparse leaves NEW over if an option comes after OLD.
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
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
        prog="toolwire-codegen", description="Typed asyncio clients from OpenAPI and Swagger 2."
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
    generate.add_argument(
        "--project", action="store_true", help="also write a pyproject and a README, once"
    )
    repeatable(generate, "--overlay", "FILE", "an OpenAPI overlay to apply first")
    generate.add_argument("--no-overlay", action="store_true", help="drop the last run's overlays")
    for feature, about in FEATURES.items():
        generate.add_argument(
            f"--{feature}", dest=feature, action=argparse.BooleanOptionalAction, help=about
        )

    diff = command("diff", "List what a new document changes; exit 1 if something breaks.")
    diff.set_defaults(run=_diff)
    diff.add_argument("documents", nargs="+", type=Path, metavar="[OLD] NEW")
    diff.add_argument(
        "--target", metavar="NAME", help="compare this target's package with what NEW would give"
    )
    diff.add_argument(
        "--accepted-breaks",
        type=Path,
        metavar="FILE",
        help="lists the breaks that you have reviewed",
    )
    diff.add_argument("--json", action="store_true", help="print JSON")
    diff.add_argument(
        "--package",
        type=Path,
        metavar="DIR",
        help="as --target, for a package that has no target",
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
    from toolwire_codegen.manifest import read_manifest

    options = chosen_options({name: getattr(args, name) for name in FEATURES})
    if args.spec is None:
        selects = args.operation or args.tag
        if (
            args.out
            or args.overlay
            or args.no_overlay
            or selects
            or args.ref_root
            or args.no_client
            or options
        ):
            raise CodegenError("Name a document too: toolwire-codegen generate SPEC --out DIR.")
        targets = read_targets(_PYPROJECT, args.target)
        return [attrs.evolve(one, project=one.project or args.project) for one in targets]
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
        project=args.project,
    )
    return [target.completed(read_manifest(args.out).inputs, keep_overlays=not args.no_overlay)]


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
        new = output.write_once(result.project)
        project = (
            f"{path}: {'written' if path in new else 'exists, and is left as it is'}."
            for path in result.project
        )
        removed = (f"removed {python_name}" for python_name in result.removed)
        _show([*_grouped(result.notes), *removed, *project, summary])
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
    from toolwire_codegen.comparing.packages import compare_package

    *olds, new = args.documents
    if len(olds) > 1 or not (olds or args.target or args.package):
        raise CodegenError("Pass two documents, OLD and NEW, or --target NAME and NEW.")
    target = _compared_target(args, olds[0] if olds else None)
    if olds:
        changes = _between_documents(args, olds[0], new, target)
    elif args.operation or args.tag:
        raise CodegenError("A package is compared for the operations that it has.")
    else:
        assert target is not None
        changes = compare_package(target)
    # A target may name its file before there is anything to accept.
    usual = target and target.accepted_breaks
    if accepted := args.accepted_breaks or (usual and usual.exists() and usual):
        changes = report.with_accepted(changes, accepted)
    _show(report.as_json(changes).split("\n") if args.json else report.as_lines(changes))
    return 1 if any(change.breaking for change in changes) else 0


def _compared_target(args: argparse.Namespace, old: Path | None) -> BuildTarget | None:
    """The target whose package is to be compared, with the new document as its own."""
    from toolwire_codegen.manifest import read_manifest

    new, out = args.documents[-1], args.package
    targets = read_targets(_PYPROJECT) if has_targets(_PYPROJECT) else []
    if args.target:
        targets = read_targets(_PYPROJECT, [args.target])
    elif out:
        targets = [one for one in targets if one.out.resolve() == out.resolve()]
    else:
        targets = [
            t for t in targets if old and t.spec.resolve() == old.resolve() and t.out.exists()
        ]
    if targets:
        overlays, ref_root = (
            args.overlay or targets[0].overlays,
            args.ref_root or targets[0].ref_root,
        )
        return attrs.evolve(
            targets[0], spec=new, overlays=overlays, ref_root=ref_root, project=False
        )
    if out is None:
        return None
    client = output.generated_text(out / "client.py") is not None
    target = BuildTarget(
        name=str(out),
        spec=new,
        out=out,
        client=client,
        overlays=args.overlay,
        ref_root=args.ref_root,
    )
    return target.completed(read_manifest(out).inputs)


def _between_documents(
    args: argparse.Namespace, old: Path, new: Path, target: BuildTarget | None
) -> "list[Change]":
    """The changes on the wire, and with a `target` also those that would break its package."""
    from toolwire_codegen.comparing.apis import compare, narrowed
    from toolwire_codegen.comparing.packages import compare_package
    from toolwire_codegen.modelling.operations import read_api
    from toolwire_codegen.modelling.selection import selectors
    from toolwire_codegen.reading.load import load

    overlays, ref_root = (
        (target.overlays, target.ref_root) if target else (args.overlay, args.ref_root)
    )
    before, after = (read_api(load(path, overlays, ref_root)) for path in (old, new))
    asked = selectors(args.operation, args.tag)
    usual = selectors(target.operations, target.tags) if target else []
    before, after = narrowed(before, after, asked or usual, strict=bool(asked))
    changes = compare(before, after)
    if target is None:
        return changes
    in_package = compare_package(
        target, [one.route for one in before.operations] if asked else None
    )
    # The package keeps a method's name when its `operationId` changes.
    changes = [change for change in changes if change.kind != "operation-renamed"]
    return changes + [change for change in in_package if change.breaking]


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
