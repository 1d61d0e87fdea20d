"""A request that a provider accepted overrules any profile.

Each accepted request's settings are asked for again in toolwire's terms, and must reach the body.
"""

import base64
import re
from urllib.parse import unquote

import pytest

from tests.profiles.support import OBJECT, at, model, prepare
from tests.support.recordings import recordings
from toolwire import (
    ConfigurationError,
    File,
    Image,
    Message,
    RequestError,
    ToolDefinition,
    providers,
)

FILES = {
    "responses": "openai-responses",
    "chat": "openai-chat",
    "messages": "anthropic-messages",
    "gemini": "gemini",
    "converse": "bedrock-converse",
}
DEFAULT_HOSTS = {"messages": "anthropic", "gemini": "google", "converse": "bedrock"}
CLAUDE = "additionalModelRequestFields"

# Where each protocol keeps a setting.
PATHS = {
    "temperature": "temperature generationConfig.temperature inferenceConfig.temperature",
    "top_p": "top_p generationConfig.topP inferenceConfig.topP",
    "top_k": f"top_k generationConfig.topK {CLAUDE}.top_k {CLAUDE}.inferenceConfig.topK",
    "seed": "seed random_seed generationConfig.seed",
    "stop": "stop stop_sequences generationConfig.stopSequences inferenceConfig.stopSequences",
    "max_tokens": "max_tokens max_completion_tokens max_output_tokens "
    "generationConfig.maxOutputTokens inferenceConfig.maxTokens",
    "reasoning_effort": "reasoning_effort reasoning.effort output_config.effort "
    "outputConfig.effort "
    "generationConfig.thinkingConfig.thinkingLevel generationConfig.thinkingConfig.thinking_level "
    f"{CLAUDE}.reasoning_effort {CLAUDE}.reasoningConfig.maxReasoningEffort",
}
OUTPUTS = (
    "text.format.schema response_format.json_schema output_config.format outputConfig.textFormat "
    "generationConfig.responseJsonSchema"
)
OWN_THINKING = f"thinking {CLAUDE}.thinking"
MODE = "toolConfig.functionCallingConfig.mode"


def objects(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from objects(item)


def functions(body):
    tools = at(body, "tools toolConfig.tools")
    marks = {"parameters", "input_schema", "inputSchema", "parametersJsonSchema"}
    return [o for o in objects(tools) if "name" in o and (marks & o.keys() or "description" in o)]


def settings_of(body):
    """A body's settings, with the names and values that a `Request` has for them."""
    found = {name: at(body, paths) for name, paths in PATHS.items()}
    found["reasoning_effort"] = (found["reasoning_effort"] or "").lower() or None
    found["stop"] = [found["stop"]] if isinstance(found["stop"], str) else found["stop"]
    found["output"] = OBJECT if at(body, OUTPUTS) else None
    if tools := functions(body):
        strict = at(body, MODE) == "VALIDATED" or any(tool.get("strict") for tool in tools)
        found["tools"] = [ToolDefinition("look", "Look.", OBJECT, strict or None)]
        choice = at(body, f"tool_choice.type tool_choice toolConfig.toolChoice {MODE}")
        choice = next(iter(choice)) if isinstance(choice, dict) else choice
        forced = choice in ("required", "any", "ANY", "tool", "function")
        found["tool_choice"] = "required" if forced else None
    return {name: value for name, value in found.items() if value is not None}


def own_thinking(body):
    """Thinking that has no exact effort is asked for in the protocol's own terms."""
    if not (thinking := at(body, OWN_THINKING)):
        return None
    return {"thinking": thinking} if "thinking" in body else {CLAUDE: {"thinking": thinking}}


def media_of(body):
    """The inline images and files of a body's conversation."""
    for node in objects(at(body, "input messages contents")):
        type, data = at(node, "media_type mimeType mime_type"), node.get("data")
        if bytes_ := at(node, "image.source.bytes"):
            type, data = f"image/{node['image']['format']}", bytes_
        for value in node.values():
            if isinstance(value, str) and (url := re.match("data:([^;]+);base64,", value)):
                type, data = url[1], value[url.end() :]
        if type and isinstance(data, str) and re.fullmatch(r"[\w+/-]{16,}=*", data):
            content = base64.urlsafe_b64decode(data + "==")
            yield (Image if type.startswith("image/") else File)(content, type)


def accepted(protocol):
    """The id, model and body of each request that succeeded."""
    for recording in recordings(FILES[protocol]):
        url, body = recording["request"]["url"], recording["request"]["body"]
        if not body or "error" in recording["expected"]:
            continue
        in_path = re.search(r"/models?/([^/]+)(:\w+|/converse)", url or "")
        if not (id := unquote(in_path[1]) if in_path else body.get("model")):
            continue
        try:
            target = model(f"{recording['provider']}/{protocol}:{id}")
        except ConfigurationError:
            if protocol in DEFAULT_HOSTS:
                target = model(f"{DEFAULT_HOSTS[protocol]}:{id}")
            else:
                target = providers.OpenAICompatible("http://127.0.0.1").model(id, protocol)
        yield recording["id"], target, body


@pytest.mark.parametrize("protocol", FILES)
def test_no_accepted_setting_is_dropped_or_refused(protocol):
    lost, count = {}, 0
    for id, target, body in accepted(protocol):
        asked = settings_of(body)
        count += len(asked)
        try:
            sent = settings_of(prepare(target, extra_body=own_thinking(body), **asked).body)
        except RequestError as error:
            lost[id] = target.id, str(error)
            continue
        if changed := {name: value for name, value in asked.items() if sent.get(name) != value}:
            lost[id] = target.id, changed
    assert lost == {}
    assert count > 100


@pytest.mark.parametrize("protocol", FILES)
def test_no_accepted_image_or_file_is_refused(protocol):
    lost, count = {}, 0
    for id, target, body in accepted(protocol):
        for media in media_of(body):
            count += 1
            try:
                prepare(target, [Message.user("What is this?", media)])
            except RequestError as error:
                lost[id] = target.id, str(error)
    assert lost == {}
    assert count
