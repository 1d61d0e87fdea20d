"""A hosted tool's JSON is the caller's to write, and the provider's to judge."""

from itertools import product

import pytest

from toolwire import (
    Client,
    ForcedTool,
    HostedItem,
    HostedTool,
    Message,
    Replay,
    Request,
    Tool,
    ToolSearch,
)
from toolwire.providers import Anthropic, OpenAI

ODD_VALUES = [None, True, 1, "x", [], [None], [{}], {"a": 1}]
MODELS = [
    Anthropic(api_key="dummy").model("claude-sonnet-4-5"),
    OpenAI(api_key="dummy").responses("gpt-5.4"),
]


@pytest.mark.parametrize("model", MODELS, ids=["messages", "responses"])
@pytest.mark.parametrize("key", ["type", "name", "tools"])
def test_the_fields_that_toolwire_reads_may_hold_any_json(model, key):
    replay = Replay(model.provider.name, model.protocol.name, {"type": "something_new"})
    messages = ["Hi", Message.assistant(HostedItem("something_new", replay), "Hello"), "Go on"]
    look = Tool.from_schema("look", {"type": "object"})
    for value, search, choice in product(ODD_VALUES, [[], [ToolSearch()]], [None, "look"]):
        spec = {"type": "namespace", "name": "files", key: value}
        tools = [HostedTool(spec), look, *search]
        request = Request(messages, tools=tools, tool_choice=choice and ForcedTool(choice))
        assert spec in Client().prepare(model, request).body["tools"]
