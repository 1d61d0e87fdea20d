"""Say which tools are valid for strict mode, convertible or refused, and why."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias, get_args

from attrs import asdict, evolve, frozen

from toolwire.cli.servers import add_server_arguments, open_servers
from toolwire.cli.toolfiles import FoundTool, read_tools
from toolwire.core.definitions import ToolDefinition
from toolwire.errors import ConfigurationError, SchemaError, ToolDefinitionError
from toolwire.strict import (
    DIALECTS,
    Change,
    Dialect,
    Violation,
    check,
    check_tools,
    convert,
    repair,
)
from toolwire.terminal import printable, styled
from toolwire.tools import check_names

Status: TypeAlias = Literal["valid", "convertible", "refused"]

_MAX_SHOWN = 5  # Violations listed per tool without --verbose.


@frozen
class _Verdict:
    tool: FoundTool
    status: Status
    violations: list[Violation]
    changes: list[Change]
    reason: SchemaError | None = None
    warnings: tuple[str, ...] = ()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="a tools/list result, a request body, an array or JSON Lines of tools, or a schema; "
        "- or nothing for standard input",
    )
    add_server_arguments(parser)
    parser.add_argument("--dialect", choices=DIALECTS, default="openai", help="default: openai")
    parser.add_argument(
        "--require",
        choices=("valid", "convertible"),
        default="convertible",
        help="what every tool must be for exit status 0; default: convertible",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON report")
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="list every violation, remedy and change"
    )
    parser.epilog = "Exit status: 0 if every tool passes, 1 if not, 2 if the input is unusable."


async def run(args: argparse.Namespace) -> int:
    """Check the tools, print the report, and return the exit status."""
    tools = await _gather(args)
    verdicts = list(_judge_all(tools, args.dialect))
    budgets = _exceeded_budgets(tools, args.dialect)
    counts = {status: sum(v.status == status for v in verdicts) for status in get_args(Status)}
    passed = not (
        budgets or counts["refused"] or (args.require == "valid" and counts["convertible"])
    )
    if args.json:
        report = {
            "dialect": args.dialect,
            "passed": passed,
            "summary": counts,
            "tools": [_as_json(verdict) for verdict in verdicts],
            "budgets": [asdict(violation) for violation in budgets],
        }
        print(json.dumps(report, indent=2))
        return 0 if passed else 1
    _print_verdicts(verdicts, verbose=args.verbose)
    for violation in budgets:
        print(_line(str(violation)))
    total = f"{len(tools)} tool" + "s" * (len(tools) != 1)
    print(f"\n{total}, {args.dialect} strict:", ", ".join(f"{n} {s}" for s, n in counts.items()))
    return 0 if passed else 1


async def _gather(args: argparse.Namespace) -> list[FoundTool]:
    live = args.mcp or args.mcp_config
    if not (args.files or live) and sys.stdin.isatty():
        raise ConfigurationError(
            "Name a file of tools, pipe one in, or pass --mcp or --mcp-config."
        )
    paths = args.files or ([] if live else ["-"])
    tools = [tool for path in paths for tool in read_tools(path)]
    if live:
        async with open_servers(args, sign_in=sys.stderr.isatty()) as served:
            tools += [FoundTool("MCP", tool.name, tool.schema) for tool in served]
    if not tools:
        raise ConfigurationError("The servers list no tools.")
    return tools


def _judge_all(tools: list[FoundTool], dialect: Dialect) -> Iterator[_Verdict]:
    uses = Counter((tool.source, tool.name) for tool in tools)
    for tool in tools:
        warnings = [
            f"refused even without strict: {_brief(violation)}"
            for violation in check(tool.schema, dialect, strict=False)
        ]
        if tool.name is not None:
            try:
                check_names([tool.name] * uses[tool.source, tool.name])
            except ToolDefinitionError as error:
                warnings.append(str(error))
        yield evolve(_judge(tool, dialect), warnings=tuple(warnings))


def _judge(tool: FoundTool, dialect: Dialect) -> _Verdict:
    schema = tool.schema
    if not (violations := check(schema, dialect)):
        return _Verdict(tool, "valid", [], [])
    try:
        changes = convert(schema, dialect).changes
        if tool.name is not None:
            # `convert` accepts any root, but a tool's must be an object. Without strict, that
            # is the Bedrock dialect's only rule, so repairing for it checks just the root.
            repair(schema, "bedrock")
    except SchemaError as error:
        return _Verdict(tool, "refused", violations, [], error)
    return _Verdict(tool, "convertible", violations, changes)


def _exceeded_budgets(tools: list[FoundTool], dialect: Dialect) -> list[Violation]:
    """The per-request limits exceeded by the strict tools, taking each source as a request."""
    requests: dict[str, list[ToolDefinition]] = {}
    for tool in tools:
        if tool.strict:
            definition = ToolDefinition(tool.name or "", None, tool.schema, True)
            requests.setdefault(tool.source, []).append(definition)
    found = [v for request in requests.values() for v in check_tools(request, dialect)]
    return [violation for violation in found if violation.tool is None]


def _as_json(verdict: _Verdict) -> dict[str, Any]:
    reason = verdict.reason
    return {
        "source": verdict.tool.source,
        "name": verdict.tool.name,
        "status": verdict.status,
        "reason": reason and {"pointer": reason.pointer, "message": str(reason)},
        "violations": [
            asdict(violation, filter=lambda field, _: field.name != "tool")
            for violation in verdict.violations
        ],
        "changes": [asdict(change) for change in verdict.changes],
        "warnings": list(verdict.warnings),
    }


def _print_verdicts(verdicts: list[_Verdict], *, verbose: bool) -> None:
    several = len({verdict.tool.source for verdict in verdicts}) > 1
    source = None
    for verdict in verdicts:
        if several and verdict.tool.source != source:
            source = verdict.tool.source
            print(styled(_line(source), "bold"))
        label = f"{verdict.status:<12}"
        if verdict.status != "convertible":
            label = styled(label, "green" if verdict.status == "valid" else "red")
        print(label, _line("(schema)" if verdict.tool.name is None else verdict.tool.name))
        for detail in _details(verdict, verbose):
            print("   ", _line(detail))


def _details(verdict: _Verdict, verbose: bool) -> Iterator[str]:
    if verdict.reason:
        yield str(verdict.reason)
    yield from (f"warning: {warning}" for warning in verdict.warnings)
    if verbose:
        yield from map(str, verdict.violations)
        yield from (f"change: {change}" for change in verdict.changes)
        return
    yield from map(_brief, verdict.violations[:_MAX_SHOWN])
    if len(verdict.violations) > _MAX_SHOWN:
        yield f"and {len(verdict.violations) - _MAX_SHOWN} more; --verbose lists them"


def _brief(violation: Violation) -> str:
    return f"{violation.pointer or 'the root'}: {violation.message}"


def _line(text: str) -> str:
    """Escape text to one line, so that a name from a file cannot forge a line of the report."""
    return printable(text).replace("\n", "\\n")
