"""Checks a Converse request against AWS's own definition, which ships in botocore."""

import base64
import re
from functools import cache

from botocore.loaders import Loader
from botocore.model import ServiceModel
from botocore.validate import ParamValidator


@cache
def _shape(operation):
    model = ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2"))
    return model.operation_model(operation).input_shape


def violations(body, model_id, *, stream=True):
    """What is wrong with `body`, a line each; empty if nothing is."""
    shape = _shape("ConverseStream" if stream else "Converse")
    parameters = {**body, "modelId": model_id}
    report = ParamValidator().validate(parameters, shape)
    if report.has_errors():
        return report.generate_report().splitlines()
    return [*_unchecked(parameters, shape, ""), *_conversation(body)]


def count_violations(body, model_id):
    """The same, for a request to count tokens."""
    report = ParamValidator().validate({**body, "modelId": model_id}, _shape("CountTokens"))
    return report.generate_report().splitlines()


def _unchecked(value, shape, path):
    """The enums, patterns and maxima that the definition states and botocore leaves to AWS."""
    rules = shape.metadata
    size = value if isinstance(value, int | float) else len(value)
    if "enum" in rules and value not in rules["enum"]:
        yield f"{path}: {value!r} is not one of {rules['enum']}"
    if "pattern" in rules and not re.fullmatch(rules["pattern"], value):
        yield f"{path}: {value!r} does not match {rules['pattern']}"
    if "max" in rules and size > rules["max"]:
        yield f"{path}: {size} is over {rules['max']}"
    if shape.type_name == "blob":
        base64.b64decode(value, validate=True)
    elif shape.type_name == "list":
        for index, item in enumerate(value):
            yield from _unchecked(item, shape.member, f"{path}[{index}]")
    elif shape.type_name == "structure":
        for key, member in shape.members.items():
            if key in value and not getattr(member, "is_document_type", False):
                yield from _unchecked(value[key], member, f"{path}.{key}")


def _conversation(body):
    """The rules that AWS states only in words, or in its errors."""
    names, called = [], []
    for index, turn in enumerate(body.get("messages", [])):
        blocks, where = turn["content"], f".messages[{index}]"
        if turn["role"] != ("user", "assistant")[index % 2]:
            yield f"{where}: the roles must alternate, starting with the user"
        if not blocks or any(not text.strip() for text in _members(blocks, "text")):
            yield f"{where}: blank content"
        if _members(blocks, "document") and not _members(blocks, "text"):
            yield f"{where}: a document needs text beside it"
        if (uses := _members(blocks, "toolUse")) and "toolConfig" not in body:
            yield f"{where}: a history of calls needs toolConfig"
        results = _members(blocks, "toolResult") if turn["role"] == "user" else []
        if sorted(result["toolUseId"] for result in results) != sorted(called):
            yield f"{where}: the results are not those of the calls before"
        called = [use["toolUseId"] for use in uses if use.get("type") != "server_tool_use"]
        inner = [block for result in results for block in result["content"]]
        names += [document["name"] for document in _members(blocks + inner, "document")]
    if len(set(names)) < len(names):
        yield ".messages: two documents have the same name"


def _members(blocks, kind):
    return [block[kind] for block in blocks if kind in block]
