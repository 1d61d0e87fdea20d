"""How a reply ends: whether the model answered, and what the host charged."""

import json

import pytest

from tests.support import samples
from toolwire.testing import RawReply


def body(name, reason=None, **usage):
    """A whole reply with some text, in the protocol called `name`."""
    text = {"type": "text", "text": "So"}
    message = {"type": "message", "content": [{"type": "output_text", "text": "So"}]}
    incomplete = {"status": "incomplete", "incomplete_details": {"reason": reason}}
    reply = {
        "chat": {"choices": [{"message": {"content": "So"}, "finish_reason": reason}]},
        "responses": {"output": [message], **(incomplete if reason else {})},
        "messages": {"content": [text], "stop_reason": reason},
        "gemini": {
            "candidates": [{"content": {"parts": [{"text": "So"}]}, "finishReason": reason}]
        },
        "converse": {"output": {"message": {"content": [{"text": "So"}]}}, "stopReason": reason},
    }[name]
    return json.dumps(reply | {"usage": usage}).encode()


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("gemini", "UNEXPECTED_TOOL_CALL"),
        ("gemini", "MALFORMED_RESPONSE"),
        ("gemini", "TOO_MANY_TOOL_CALLS"),
        ("converse", "malformed_tool_use"),
        ("converse", "malformed_model_output"),
        ("responses", "reasoning_deadline_exceeded"),
        ("responses", "max_messages"),
        ("chat", "abort"),
        ("messages", "not_invented_yet"),
    ],
)
async def test_a_failed_ending_cuts_a_run_off_even_after_text(server, client, name, reason):
    server.script(RawReply(body(name, reason)))
    result = await client.run(samples.SAMPLES[name].model_for(server.url), "Hi").result()
    assert (result.stop_reason, result.text) == ("cut_off", "So")
    assert result.response.raw_finish_reason == reason


UPSTREAM = {"cost_details": {"upstream_inference_cost": 2}}


@pytest.mark.parametrize("name", ["chat", "responses", "messages"])
@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({}, None),
        ({"cost": 0}, 0),
        ({"cost": 0.25, "is_byok": False, **UPSTREAM}, 0.25),
        ({"cost": 0.25, "is_byok": True, **UPSTREAM}, 2.25),
        ({"cost": {"request_cost": 0.25, "total_cost": 0.5}}, 0.5),
        ({"cost_in_usd_ticks": 2_500_000_000}, 0.25),
        ({"cost_in_usd_ticks": 0}, None),
        *[({"cost": odd}, None) for odd in ("free", True, -1, 10**400, [], {"total_cost": None})],
    ],
)
def test_cost_is_the_hosts_own_figure(name, usage, cost):
    assert samples.read(name, [body(name, **usage)])[1].cost == cost
