"""A provider's refusal of a schema, traced back to the tool."""

import re
from collections.abc import Sequence

from toolwire.core.definitions import ToolDefinition
from toolwire.errors import ProviderError, SchemaRefusedError
from toolwire.strict.checks import Violation, check, check_tools
from toolwire.strict.rules import Dialect

_MAX_LISTED = 10

# Gemini's `tools[0]` is the list of declarations, so its own index is looked for first.
_INDEXES = (r"function_?[dD]eclarations\[(\d{1,9})\]", r"\btools(?:\[|\.|/)(\d{1,9})\b")
_NAME = r"""(?i)\b(?:function|tool)(?: name)?:? ['"`]([^'"`]+)['"`]"""
_OUTPUT = r"response_format|text\.format|output_(?:config|format)|outputConfig|response_\w*schema"


def explain_refusal(
    error: ProviderError, definitions: Sequence[ToolDefinition | None], dialect: Dialect | None
) -> None:
    """Set `tool` and `advice` on a `SchemaRefusedError`; leave any other error alone.

    Args:
        definitions: The request's tools as sent, in order; `None` for a hosted or freeform one.
        dialect: The target's, if it has one.
    """
    if not isinstance(error, SchemaRefusedError):
        return
    said = f"{error.param or ''} {error.message}"
    cited = _cited(said, definitions)
    if cited is None and re.search(_OUTPUT, said):
        error.advice = (
            "The output's schema was refused. Have it rewritten with "
            "Output(..., strict=True, convert=True), or pass strict=False."
        )
        return
    tools = [tool for tool in definitions if tool is not None]
    found = check_tools(tools, dialect) if dialect else []
    if cited is not None:
        found = [violation for violation in found if violation.tool in (cited.name, None)]
    names = {cited.name} if cited else {violation.tool for violation in found}
    if len(names) == 1:
        [error.tool] = names
    suspects = [tool for tool in tools if tool.name in names] or tools
    lines = [] if error.tool is None else [f"The schema of tool {error.tool!r} was refused."]
    error.advice = "\n".join([*lines, *_listed(found), *_ways_out(suspects, dialect)])


def _cited(said: str, definitions: Sequence[ToolDefinition | None]) -> ToolDefinition | None:
    tools = [tool for tool in definitions if tool is not None]
    for name in re.findall(_NAME, said):
        for tool in tools:
            if tool.name == name:
                return tool
    for pattern, listed in zip(_INDEXES, (tools, definitions), strict=True):
        if match := re.search(pattern, said):
            return listed[int(match[1])] if int(match[1]) < len(listed) else None
    return None


def _listed(found: list[Violation]) -> list[str]:
    if not found:
        return ["No rule known to toolwire is broken; the provider's message is the best guide."]
    more = [f"  and {len(found) - _MAX_LISTED} more"] if len(found) > _MAX_LISTED else []
    return ["Found locally:", *[f"  {violation}" for violation in found[:_MAX_LISTED]], *more]


def _ways_out(suspects: list[ToolDefinition], dialect: Dialect | None) -> list[str]:
    ways = []
    if dialect and any(check(tool.input_schema, dialect, strict=False) for tool in suspects):
        ways.append("policy.repair_schemas mends what is refused even without strict")
    if any(tool.strict is not False for tool in suspects):
        parity = ", or policy.codex_parity for every tool" if dialect == "openai" else ""
        ways.append(f"set strict=False on the tool{parity}")
        ways.append("leave strict unset and use policy.auto_strict, which converts the schema")
    ways.append("correct the schema (`toolwire check` lists its faults), or leave the tool out")
    return ["Ways out:", *[f"  {way}" for way in ways]]
