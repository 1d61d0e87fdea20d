"""What Amazon Bedrock's Converse API refuses."""

import re
from typing import Any

from toolwire.errors import DecodeError
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.refusals.common import (
    Errors,
    invalid,
    is_name,
    object_at,
    objects,
    violation,
)

_CALL_ID = re.compile(r"[A-Za-z0-9_.:-]+")
_MAX_LENGTH = 64  # Of a tool's name, and of a call's id.


def converse(body: JsonObject) -> Errors:
    """The reasons to refuse a request."""
    yield from _tools(body)
    yield from _output_format(body)
    yield from _blocks(body)
    yield from _history(objects(body.get("messages")))


def _tools(body: JsonObject) -> Errors:
    tools = objects(object_at(body, "toolConfig").get("tools"))
    if body.get("toolConfig") is not None and not tools:
        yield invalid("toolConfig.tools must be an array of at least one tool.")
    for index, tool in enumerate(tools):
        if "toolSpec" not in tool:
            continue
        spec, where = object_at(tool, "toolSpec"), f"toolConfig.tools.{index}.toolSpec"
        if not is_name(spec.get("name"), _MAX_LENGTH):
            yield invalid(f"{where}.name: use 1 to {_MAX_LENGTH} letters, digits, '_' and '-'.")
        if spec.get("description") == "":
            yield invalid(f"{where}.description must not be empty.")
        schema = object_at(spec, "inputSchema").get("json")
        if why := violation(schema, spec.get("strict"), "bedrock"):
            yield invalid(f"{where}.inputSchema.json: {why}")


def _output_format(body: JsonObject) -> Errors:
    path = ("outputConfig", "textFormat", "structure", "jsonSchema")
    if output := object_at(body, *path):
        try:
            why = violation(jsonio.loads(str(output.get("schema"))), True, "bedrock")
        except DecodeError:
            why = "it must be a string of JSON."
        if why:
            yield invalid(f"{'.'.join(path)}.schema: {why}")


def _members(message: JsonObject, kind: str) -> list[Any]:
    return [block[kind] for block in objects(message.get("content")) if kind in block]


def _blocks(body: JsonObject) -> Errors:
    for index, message in enumerate(objects(body.get("messages"))):
        if not objects(message.get("content")):
            yield invalid(f"messages.{index}.content must be an array of at least one block.")
        if "" in _members(message, "text"):
            yield invalid(f"messages.{index}: a text block must not be blank.")
        for block in objects(_members(message, "toolUse") + _members(message, "toolResult")):
            if not body.get("toolConfig"):
                yield invalid("toolConfig is required when messages hold toolUse or toolResult.")
            if not is_name(block.get("toolUseId"), _MAX_LENGTH, _CALL_ID):
                yield invalid(
                    f"messages.{index}: a toolUseId is 1 to {_MAX_LENGTH} letters, digits, "
                    "'_', '.', ':' and '-'."
                )


def _history(messages: list[JsonObject]) -> Errors:
    waiting: list[Any] = []
    for index, message in enumerate([*messages, {}]):
        # A hosted tool's result is in the assistant's own message, after its call.
        waiting += [use.get("toolUseId") for use in objects(_members(message, "toolUse"))]
        for result in objects(_members(message, "toolResult")):
            if (id := result.get("toolUseId")) in waiting:
                waiting.remove(id)
            else:
                yield invalid(f"messages.{index}: the toolResult {id} answers no toolUse.")
        if message.get("role") != "assistant":
            for call in waiting:
                yield invalid(f"messages.{index}: a toolResult must follow the toolUse {call}.")
