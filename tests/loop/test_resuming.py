import asyncio
import json
import random
import signal
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.scenarios import Scenario
from toolwire import (
    DEFER,
    HistoryError,
    Image,
    Message,
    Request,
    RequestError,
    RunState,
    Tool,
    ToolCall,
    Usage,
    providers,
    to_json,
)
from toolwire.loop.storage import pack, unpack
from toolwire.testing import Call, Reply

NO_ARGUMENTS = {"type": "object", "properties": {}}
PROTOCOLS = ["responses", "chat", "messages", "gemini", "converse"]
SAMPLE = Path(__file__).with_name("run-v1.json")


class Crash(Exception):
    pass


def random_steps(rng):
    """For each step, the tool and the tag of each of its calls."""
    names = ["pay", "pay_in_thread", "read", "declined"]
    return [
        [(rng.choice(names), f"tag-{step}-{index}") for index in range(rng.randint(1, 3))]
        for step in range(rng.randint(1, 3))
    ]


def answering(steps):
    def reply(request):
        done = sum(step[0][1] in request.body.decode() for step in steps)
        if done == len(steps):
            return Reply("All done.", usage=Usage(10, 1))
        calls = [Call(name, {"tag": tag}) for name, tag in steps[done]]
        return Reply(calls=calls, reasoning="Let me see.", usage=Usage(10, 1))

    return reply


def counting_tools(effects):
    def pay_in_thread(tag: str) -> str:
        effects[tag] += 1
        return f"receipt for {tag}"

    async def pay(tag: str) -> str:
        await asyncio.sleep(0)
        return pay_in_thread(tag)

    return [
        Tool.make(pay),
        Tool.make(pay_in_thread),
        Tool.make(pay, name="read", idempotent=True),
        Tool.make(pay, name="declined"),
    ]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_run_can_stop_at_any_checkpoint(client, server, protocol, seed):
    rng = random.Random(f"{protocol}{seed}")
    steps = random_steps(rng)
    server.default = answering(steps)  # It refuses a history that the real API would refuse.

    def run(effects, on=protocol, **settings):
        request = Request("Go.", tools=counting_tools(effects))
        approve = lambda call: call.name != "declined"  # noqa: E731
        return client.run(server.model(on), request, approve=approve, **settings).result()

    checkpoints = []
    await run(Counter(), checkpoint=checkpoints.append)
    assert len(checkpoints) > len(steps)
    for last in range(len(checkpoints)):
        effects, stored = Counter(), []

        def store(state, stored=stored, last=last):
            if len(stored) > last:
                raise Crash
            stored.append(state.dumps())

        try:
            await run(effects, checkpoint=store)
        except Crash:
            assert len(stored) == last + 1
        saved = RunState.loads(stored[-1])
        result = await run(effects, on=rng.choice([protocol, rng.choice(PROTOCOLS)]), state=saved)

        assert (result.stop_reason, result.text) == ("done", "All done.")
        assert result.usage == Usage(10 * (len(steps) + 1), len(steps) + 1)
        assert result.messages[: len(saved.history)] == list(saved.history)
        results = [answer for step in result.steps for answer in step.results]
        assert all(earlier in results for earlier in saved.results)
        interrupted = {call.arguments["tag"] for call in saved.interrupted}
        for (name, tag), answer in zip(sum(steps, []), results, strict=True):  # noqa: RUF017
            if name == "declined":
                assert effects[tag] == 0 and "declined" in answer.text
            elif tag not in interrupted:
                assert (effects[tag], answer.text) == (1, f"receipt for {tag}")
            elif name == "read":
                assert answer.text == f"receipt for {tag}"
            else:
                assert effects[tag] <= 1 and "unknown" in answer.text


KILLED = """
import asyncio, os, pathlib, signal, sys
from toolwire import Client, Request, Tool, providers

url, folder = sys.argv[1], pathlib.Path(sys.argv[2])

def pay() -> str:
    with open(folder / "ledger", "a") as ledger:
        ledger.write("paid\\n")
    os.kill(os.getpid(), signal.SIGKILL)

async def main():
    model = providers.model("openai:m", api_key="k", base_url=url)
    save = lambda state: (folder / "state").write_text(state.dumps())
    async with Client() as client:
        await client.run(model, Request("Pay.", tools=[Tool.make(pay)]), checkpoint=save).result()

asyncio.run(main())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
async def test_a_killed_process_s_payment_is_not_made_again(client, server, tmp_path):
    server.script(Reply(calls=[Call("pay")]), "I will check the ledger.")
    child = await asyncio.create_subprocess_exec(sys.executable, "-c", KILLED, server.url, tmp_path)
    assert await child.wait() == -signal.SIGKILL

    state = RunState.loads((tmp_path / "state").read_text())
    assert [call.name for call in state.interrupted] == ["pay"]
    pay = Tool.from_schema("pay", NO_ARGUMENTS, execute=pytest.fail)
    result = await client.run(server.model(), Request([], tools=[pay]), state=state).result()
    assert (result.stop_reason, len(result.steps)) == ("done", 2)
    assert "outcome is unknown" in server.requests[1].body.decode()
    assert (tmp_path / "ledger").read_text() == "paid\n"


async def test_a_tool_does_not_start_if_its_checkpoint_fails(client, server):
    effects = Counter()
    server.script(Reply(calls=[Call("pay", {"tag": "a"})]))

    async def checkpoint(state):
        if state.interrupted:
            raise OSError("disk full")

    request = Request("Go.", tools=counting_tools(effects))
    run = client.run(server.model(), request, checkpoint=checkpoint)
    with pytest.raises(OSError, match="disk full"):
        await run.result()
    assert (effects, len(run.state.pending), run.state.interrupted) == ({}, 1, [])


async def test_the_step_count_and_the_typed_answer_survive(client, server):
    @dataclass
    class Total:
        amount: int

    request = Request("Go.", tools=counting_tools(Counter()), output=Total)
    server.script(Reply(calls=[Call("pay", {"tag": "a"})]), '{"amount": 3}')

    async def resumed(state, **settings):
        stored = state and RunState.loads(state.dumps())
        run = client.run(server.model(), request, state=stored, **settings)
        return await run.result(), run.state

    first, state = await resumed(None, max_steps=1)
    again, state = await resumed(state, max_steps=1)
    assert first.stop_reason == again.stop_reason == "max_steps"
    _, state = await resumed(state, max_steps=2)
    finished, _ = await resumed(state)
    assert (finished.output, len(server.requests)) == (Total(3), 2)


async def test_a_finished_run_goes_on_after_a_new_message(client, server):
    server.script("One.", "Two.")
    first = client.run(server.model(), "Count.")
    await first.result()
    result = await client.run(server.model(), "Count.", state=first.state.add("More.")).result()
    assert [message.text for message in result.messages] == ["Count.", "One.", "More.", "Two."]


async def test_a_state_has_tool_output_and_no_credentials(client, server):
    image = Image(b"\x89PNG picture")
    tools = [
        Tool.from_schema(name, NO_ARGUMENTS, execute=lambda _: image) for name in ("shot", "wait")
    ]
    server.script(Reply(calls=[Call("shot"), Call("wait")], headers={"set-cookie": "sesame-1"}))
    model = providers.model("openai:m", api_key="sesame-2", base_url=server.url)
    request = Request("Go.", tools=tools, extra_headers={"x-token": "sesame-3"})
    run = client.run(
        model, request, context="sesame-4", approve=lambda c: c.name == "shot" or DEFER
    )
    await run.result()
    assert "sesame" not in run.state.dumps() + repr(run.state)
    assert RunState.loads(run.state.dumps()) == run.state
    assert run.state.results[0].content == (image,)


def test_a_state_of_format_1_opens_whole():
    state = RunState.loads(SAMPLE.read_bytes())
    stored = [json.loads(text)["parts"] for text in (state.dumps(), SAMPLE.read_text())]
    assert sorted(map(str, stored[0])) == sorted(map(str, stored[1]))
    assert RunState.loads(state.dumps()) == state
    assert [c.status for c in state.calls] == ["answered", "started", "deferred", "approved"]
    assert state.progress.usage == Usage(23, 7, 4)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_state_opens_however_an_editor_saved_it(encoding):
    text = SAMPLE.read_text("utf-8")
    assert RunState.loads(text.replace("\n", "\r\n").encode(encoding)) == RunState.loads(text)


def damaged_copies(value):
    """`value` with each member in turn missing, and then of another type."""
    for key in value if isinstance(value, dict) else range(len(value)):
        others = [
            None,
            [7],
            "?",
            *([] if not isinstance(value[key], dict | list) else damaged_copies(value[key])),
        ]
        for other in others:
            copy = value.copy()
            copy[key] = other
            yield copy
        copy = value.copy()
        del copy[key]
        yield copy


def test_any_damage_is_a_history_error_or_harmless():
    refused = 0
    for damaged in damaged_copies(json.loads(SAMPLE.read_text())):
        try:
            state = RunState.loads(json.dumps(damaged))
        except HistoryError:
            refused += 1
        else:
            assert RunState.loads(state.dumps()).progress == state.progress
    assert refused > 300


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SAMPLE.read_text()[:-40], "damaged"),
        ('{"format": "toolwire.run", "version": 3}', "Upgrade toolwire"),
        ('{"format": "toolwire.messages", "version": 1}', "Not a stored run state"),
    ],
)
def test_the_error_names_the_cause(text, cause):
    with pytest.raises(HistoryError, match=cause):
        RunState.loads(text)


def test_stored_text_is_not_a_state(client, server):
    with pytest.raises(RequestError, match=r"RunState\.loads"):
        client.run(server.model(), "Go.", state=RunState("Go.").dumps())


def version_1(*messages, steps=(), **fields):
    """A state as the first release wrote it. `steps` are indexes into `messages`."""
    parts = [to_json(message.parts[0]) for message in messages]
    forms = [{"role": message.role, "parts": [n]} for n, message in enumerate(messages)]

    def step(index):
        ending = "tool_calls" if messages[index].tool_calls else "stop"
        response = {"type": "response", "finish_reason": ending, "message": forms[index]}
        return {"response": response, "results": [], "rejected": False}

    empty = {"calls": [], "queued": [], "hook_responses": [], "conversation": None}
    state = {"history": forms, "steps": [*map(step, steps)], "stop_reason": "unfinished", **empty}
    return json.dumps({"format": "toolwire.run", "version": 1, "parts": parts, **state, **fields})


@pytest.mark.parametrize(("status", "runs"), [("new", 0), ("deferred", 0), ("approved", 1)])
async def test_a_call_of_format_1_runs_only_if_it_was_allowed(client, server, status, runs):
    effects, server.default = Counter(), "Done."
    call = Message.assistant(ToolCall("c", "pay", {"tag": "a"}))
    calls = [{"call": 1, "status": status, "result": None}]
    state = RunState.loads(version_1(Message.user("Go."), call, steps=[1], calls=calls))
    request = Request("Go.", tools=counting_tools(effects))
    result = await client.run(server.model(), request, state=state).result()
    assert (effects["a"], len(result.pending)) == (runs, 1 - runs)
    assert [message.text for message in result.messages].count("Go.") == 1


async def test_a_chat_of_format_1_has_turns(client, server):
    said = [Message(role, f"{role} {n}") for n in range(25) for role in ("user", "assistant")]
    queued = [{"role": "user", "parts": [2]}]
    state = RunState.loads(version_1(*said, steps=range(1, 50, 2), queued=queued))
    server.script("Still here.")
    result = await client.run(server.model(), "user 0", state=state).result()
    assert [message.text for message in result.new_messages] == ["user 1", "Still here."]
    assert state.rewind(1).messages == said[:2]


async def test_increments_rebuild_each_state_and_repeat_nothing(client, server):
    scenario, saved, parts = Scenario(1), [], []
    server.default = scenario.reply
    await client.run(scenario.agent(server, client), "Go.", checkpoint=saved.append).result()

    def put(part):
        parts.append(part)
        return len(parts) - 1

    rebuilt, records = None, []
    for base, state in zip([None, *saved], saved, strict=False):
        records.append(json.dumps(pack(state, put, base)))
        assert (rebuilt := unpack(json.loads(records[-1]), parts.__getitem__, rebuilt)) == state
    assert "".join(records).count('"response",') == len(saved[-1].charges) > 1
