import pytest

from tests.toolsets.support import (
    PROTOCOLS,
    function_call,
    messages_reply,
    offered,
    responses_reply,
    run,
    tool,
)
from toolwire import Client, Request, RequestError, policy


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_tool_carries_only_its_protocols_options(server, protocol):
    request = Request("Hi", tools=[tool("a", options={name: {"x": name} for name in PROTOCOLS})])
    body = Client(policy=policy.auto_strict).prepare(server.model(protocol), request).body
    assert offered(body)["a"]["x"] == protocol


def test_options_cannot_go_round_the_policies(client, server):
    request = Request("Hi", tools=[tool("a", options={"chat": {"strict": True}})])
    with pytest.raises(RequestError, match="set strict on the tool"):
        client.prepare(server.model("chat"), request)


async def test_a_programmatic_call_and_its_output_keep_their_caller(client, server):
    caller = {"type": "program", "caller_id": "program_1"}
    server.script(responses_reply(function_call("a", "crm", caller=caller)), "Done.")
    await run(client, server.model(), Request("Hi", tools=[tool("a", namespace="crm")]))
    assert [item["caller"] for item in server.requests[1].json["input"][1:]] == [caller, caller]


async def test_a_call_from_claudes_code_keeps_its_caller_and_container(client, server):
    caller = {"type": "code_execution_20260120", "tool_id": "srvtoolu_1"}
    code = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "code_execution", "input": {}}
    call = {"type": "tool_use", "id": "t", "name": "crm_a", "input": {"id": "7"}, "caller": caller}
    server.script(messages_reply(code, call, container={"id": "box"}), "Done.")
    await run(client, server.model("messages"), Request("Hi", tools=[tool("a", namespace="crm")]))
    body = server.requests[1].json
    assert (body["messages"][1]["content"], body["container"]) == ([code, call], "box")
