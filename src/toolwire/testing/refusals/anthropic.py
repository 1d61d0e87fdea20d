"""What Anthropic's Messages API refuses."""

from typing import Any

from toolwire.core.definitions import ToolDefinition
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict import check_tools
from toolwire.testing.refusals.common import (
    Errors,
    invalid,
    is_name,
    object_at,
    objects,
    violation,
)

_MAX_NAME_LENGTH = 128


def messages(body: JsonObject) -> Errors:
    """The reasons to refuse a request."""
    yield from _tools(body)
    yield from _history(body)


def _tools(body: JsonObject) -> Errors:
    strict_tools = []
    for index, tool in enumerate(objects(body.get("tools"))):
        if tool.get("type") not in (None, "custom"):
            continue
        name = tool.get("name")
        if not is_name(name, _MAX_NAME_LENGTH):
            yield invalid(f"tools.{index}.custom.name: use 1 to 128 letters, digits, '_' and '-'.")
        if why := violation(tool.get("input_schema"), tool.get("strict"), "anthropic"):
            yield invalid(f"tools.{index}.custom.input_schema: {why}")
        if tool.get("strict") is True:
            strict_tools.append(ToolDefinition(str(name), None, tool["input_schema"], True))
    for excess in check_tools(strict_tools, "anthropic"):
        yield invalid(f"The schema is too complex: {excess.message}.")
    output = object_at(body, "output_config", "format")
    if output and (why := violation(output.get("schema"), True, "anthropic")):
        yield invalid(f"output_config.format.schema: {why}")


def _history(body: JsonObject) -> Errors:
    waiting: list[Any] = []
    messages = objects(body.get("messages"))
    for index, message in enumerate([*messages, {}]):
        blocks = objects(message.get("content"))
        for result in [b.get("tool_use_id") for b in blocks if b.get("type") == "tool_result"]:
            if result in waiting:
                waiting.remove(result)
            else:
                yield invalid(f"messages.{index}: the tool_result {result} answers no tool_use.")
        # Consecutive messages with the same role count as one turn.
        following = messages[index + 1].get("role") if index + 1 < len(messages) else None
        if message.get("role") == "assistant":
            waiting += [block.get("id") for block in blocks if block.get("type") == "tool_use"]
        elif following != message.get("role") or not message:
            for call in waiting:
                yield invalid(f"messages.{index}: a tool_result must follow the tool_use {call}.")
