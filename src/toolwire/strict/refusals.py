"""Traces a provider's schema error to the tool that caused it, and adds advice."""

import re
from collections.abc import Sequence

from toolwire.core.definitions import ToolDefinition
from toolwire.errors import ProviderError, SchemaRefusedError
from toolwire.strict.checks import Violation, check, check_tools
from toolwire.strict.rules import Dialect

_MAX_LISTED = 10

# Gemini nests all function declarations in `tools[0]`, so look for a declaration index first.
_INDEXES = (r"function_?[dD]eclarations\[(\d{1,9})\]", r"\btools(?:\[|\.|/)(\d{1,9})\b")
_NAME = r"""(?i)\b(?:function|tool)(?: name)?:? ['"`]([^'"`]+)['"`]"""
_OUTPUT = r"response_format|text\.format|output_(?:config|format)|outputConfig|response_\w*schema"


def explain_refusal(
    error: ProviderError, definitions: Sequence[ToolDefinition | None], dialect: Dialect | None
) -> None:
    """Set `tool` and `advice` on a `SchemaRefusedError`; leave any other error alone.

    Args:
        definitions: The request's tools as sent, in order; `None` for a hosted or freeform one.
        dialect: The provider's strict dialect, if it has one.
    """
    if not isinstance(error, SchemaRefusedError):
        return
    message = f"{error.param or ''} {error.message}"
    cited = _cited_tool(message, definitions)
    if cited is None and re.search(_OUTPUT, message):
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
    error.advice = "\n".join([*lines, *_listed(found), *_remedies(suspects, dialect)])


def _cited_tool(
    message: str, definitions: Sequence[ToolDefinition | None]
) -> ToolDefinition | None:
    """The tool that an error message refers to, by name or by index."""
    tools = [tool for tool in definitions if tool is not None]
    for name in re.findall(_NAME, message):
        for tool in tools:
            if tool.name == name:
                return tool
    for pattern, listed in zip(_INDEXES, (tools, definitions), strict=True):
        if match := re.search(pattern, message):
            return listed[int(match[1])] if int(match[1]) < len(listed) else None
    return None


def _listed(found: list[Violation]) -> list[str]:
    if not found:
        return ["No rule known to toolwire is broken; the provider's message is the best guide."]
    more = [f"  and {len(found) - _MAX_LISTED} more"] if len(found) > _MAX_LISTED else []
    return ["Found locally:", *[f"  {violation}" for violation in found[:_MAX_LISTED]], *more]


def _remedies(suspects: list[ToolDefinition], dialect: Dialect | None) -> list[str]:
    remedies = []
    if dialect and any(check(tool.input_schema, dialect, strict=False) for tool in suspects):
        remedies.append("policy.repair_schemas mends what is refused even without strict")
    if any(tool.strict is not False for tool in suspects):
        parity = ", or policy.codex_parity for every tool" if dialect == "openai" else ""
        remedies.append(f"set strict=False on the tool{parity}")
        remedies.append("leave strict unset and use policy.auto_strict, which converts the schema")
    remedies.append("correct the schema (`toolwire check` lists its faults), or leave the tool out")
    return ["Ways out:", *[f"  {remedy}" for remedy in remedies]]
