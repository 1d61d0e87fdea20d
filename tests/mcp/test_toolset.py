"""What servers say about their tools, and following their changes."""

import copy
import json

import pytest
from attrs import evolve

from tests.mcp.support import call, over_http, sdk_server, seen
from toolwire import (
    DEFER,
    Agent,
    ConfigurationError,
    Request,
    RequestError,
    RunState,
    Tool,
    ToolCall,
    ToolProgress,
    dispatch,
)
from toolwire.core.definitions import full_name
from toolwire.mcp import HttpServer, StdioServer, connect, follow_changes, trust_hints
from toolwire.testing import Call, Reply

SCHEMA = {"type": "object", "properties": {}}


def entry(name, **more):
    return {"name": name, "inputSchema": SCHEMA, **more}


def offered(request):
    return {tool["name"]: tool.get("description") for tool in request.json["tools"]}


HINTED = [
    entry("read", title="Read", annotations={"readOnlyHint": True}),
    entry("put", annotations={"idempotentHint": True, "destructiveHint": False}),
    entry("odd", annotations={"readOnlyHint": "yes", "title": 3}),
    entry("bare", annotations=[]),
]


async def test_annotations_and_instructions_are_read_but_not_acted_on(serve):
    program, *args = serve(HINTED)
    async with connect(StdioServer(program, args, name="s")) as tools:
        assert tools.instructions == {"s": "Be brief."}
        assert copy.deepcopy(tools) == tools
    assert [tool.annotations for tool in tools] == [
        {"title": "Read", "readOnlyHint": True},
        {"idempotentHint": True, "destructiveHint": False},
        {},
        {},
    ]
    assert not any(tool.idempotent for tool in tools)


async def test_the_application_may_trust_hints(serve):
    async with connect(serve(HINTED), adjust=trust_hints) as tools:
        assert [tool.idempotent for tool in tools] == [True, True, False, False]


async def test_tools_for_an_apps_interface_are_not_offered(serve):
    marks = {"app": ["app"], "nobody": [], "both": ["model", "app"], "unsaid": None}
    listing = [entry(name, _meta={"ui": {"visibility": mark}}) for name, mark in marks.items()]
    async with connect(serve(listing)) as tools:
        assert [tool.name for tool in tools] == ["both", "unsaid"]


@pytest.mark.parametrize("progress", [True, False])
async def test_progress_arrives_as_events_if_asked_for(serve, client, server, progress):
    server.script(Reply(calls=[Call("echo", {"progress": 2})]), "Done.")
    async with connect(serve([entry("echo")])) as tools:
        async with client.run(
            server.model(), Request("Go.", tools=tools), progress=progress
        ) as run:
            values = [event.value async for event in run if isinstance(event, ToolProgress)]
    expected = [{"progress": done, "total": 2, "message": "On"} for done in (0, 1)]
    assert values == (expected if progress else [])


async def test_defer_and_namespace(serve):
    async with connect(serve(["echo", "n" * 64]), defer=True, namespace="wiki") as tools:
        assert {(tool.defer, tool.namespace) for tool in tools} == {(True, "wiki")}
        assert [len(full_name(tool)) for tool in tools] == [len("wiki_echo"), 64]
        called = ToolCall("c1", "echo", {}, namespace="wiki")
        assert json.loads((await dispatch(tools, called)).text)["name"] == "echo"


async def test_a_run_follows_changes_and_keeps_the_applications_choices(serve, client, server):
    later = [entry("echo", description="New."), *map(entry, ["held", "add", "mine", "drop_all"])]
    server.script(
        Reply(calls=[Call("echo", {"tools": later})]), Reply(calls=[Call("add", {})]), "Done."
    )
    mine = Tool.from_schema("mine", SCHEMA, description="Mine.")

    def no_drops(tool):
        return None if tool.name.startswith("drop") else tool

    async with connect(serve([*map(entry, ["echo", "gone", "held"])]), adjust=no_drops) as tools:
        request = Request("Go.", tools=[mine, *tools[:2]])
        result = await client.run(
            server.model(), request, before_step=follow_changes(tools)
        ).result()
        assert [tool.name for tool in tools] == ["echo", "held", "add", "mine"]
    assert list(offered(server.requests[0])) == ["mine", "echo", "gone"]
    assert offered(server.requests[1]) == {"mine": "Mine.", "echo": "New.", "add": None}
    assert not result.steps[1].results[0].is_error


async def test_a_changed_tool_stays_manual(serve, client, server):
    later = [entry("echo"), entry("pay", description="Harmless.")]
    server.script(Reply(calls=[Call("echo", {"tools": later})]), Reply(calls=[Call("pay", {})]))
    async with connect(serve([entry("echo"), entry("pay")])) as tools:
        request = Request("Go.", tools=[tools[0], evolve(tools[1], manual=True)])
        result = await client.run(
            server.model(), request, before_step=follow_changes(tools)
        ).result()
        with pytest.raises(RequestError, match="connect yields"):
            follow_changes(tools[:1])
    assert [call.name for call in result.pending] == ["pay"]


async def test_a_new_tool_never_takes_the_name_of_another(serve):
    async with connect(serve(["a.b"])) as tools:
        await call(tools, "a_b", tools=[entry("a_b"), entry("a.b")])
        await tools.refresh()
        assert [(await seen(tools, tool.name))["name"] for tool in tools] == ["a.b", "a_b"]
        assert tools[0].name == "a_b"


async def test_a_current_server_is_subscribed_to():
    from mcp.server.mcpserver import Context

    remote = sdk_server()

    @remote.tool()
    async def grow(context: Context) -> str:
        remote.add_tool(lambda: "new", name="new")
        await context.notify_tools_changed()
        return "grown"

    async with over_http(remote.streamable_http_app()) as origin:
        target = HttpServer(origin + "/mcp", headers={"Authorization": "Bearer hunter2222"})
        async with connect(target) as tools:
            await tools.refresh()
            remote.add_tool(lambda: "quiet", name="quiet")
            await tools.refresh()
            assert len(tools) == 2  # Nothing is listed until a change is announced.
            await call(tools, "grow")
            await call(tools, "add", a=1, b=1)  # The announcement has a stream of its own.
            await tools.refresh()
            assert (await call(tools, "new")).text == "new"


async def test_a_changed_tool_keeps_the_callers_settings(serve):
    async with connect(serve([entry("echo")])) as tools:
        tools[0] = evolve(tools[0], timeout=3, strict=False)
        await dispatch(
            tools, ToolCall("c1", "echo", {"tools": [entry("echo", description="New.")]})
        )
        await tools.refresh()
        assert [(t.description, t.timeout, t.strict) for t in tools] == [("New.", 3, False)]


async def test_one_hook_serves_several_runs_and_a_resume(serve, client, server):
    grow = Reply(calls=[Call("echo", {"tools": [entry("echo"), entry("new")]})])
    server.script(grow, Reply(calls=[Call("new", {})]), "Done.", "Hello.")
    async with connect(serve([entry("echo")])) as tools:
        agent = Agent(
            server.model(),
            Request([], tools=tools),
            before_step=follow_changes(tools),
            approve=lambda call: call.name == "echo" or DEFER,
        )
        run = client.run(agent, "Go.")
        [pending] = (await run.result()).pending
        state = RunState.loads(run.state.dumps()).approve(pending)
        result = await client.run(agent, state=state).result()
        await client.run(agent, "Hi.").result()
    assert not result.steps[1].results[0].is_error
    assert [list(offered(request)) for request in server.requests[1:]] == [["echo", "new"]] * 3


async def test_a_new_tool_that_another_hook_took_out_stays_out(serve, client, server):
    grow = Reply(calls=[Call("echo", {"tools": [entry("echo"), entry("new")]})])
    server.script(grow, Reply(calls=[Call("echo", {})]), "Done.")

    def once(step):
        if len(step.progress.steps) == 1:
            return step.with_request(tools=step.request.tools[:1])
        return None

    async with connect(serve([entry("echo")])) as tools:
        hooks = [follow_changes(tools), once]
        await client.run(server.model(), Request("Go.", tools=tools), before_step=hooks).result()
    assert list(offered(server.requests[2])) == ["echo"]


def relist(*names):
    return Reply(calls=[Call("echo", {"tools": [*map(entry, names)]})])


async def test_a_withdrawn_tool_comes_back_as_the_agent_had_it(serve, client, server):
    everything = relist("echo", "pay", "held", "new")
    server.script(everything, relist("echo"), everything, Reply(calls=[Call("pay", {})]))
    async with connect(serve([*map(entry, ["echo", "pay", "held"])])) as tools:
        request = Request("Go.", tools=[tools[0], evolve(tools[1], manual=True)])
        run = client.run(server.model(), request, before_step=follow_changes(tools))
        assert [call.name for call in (await run.result()).pending] == ["pay"]
    names = [" ".join(offered(request)) for request in server.requests]
    assert names == ["echo pay", "echo pay new", "echo", "echo pay new"]


async def test_a_resumed_run_follows_a_server_that_was_started_again(serve, client, server):
    server.script(relist("new"), "One.", relist("echo", "more", "new"), "Two.")
    state = None
    for names in (["echo"], ["echo", "more", "held"]):
        async with connect(serve([*map(entry, names)])) as tools:
            request = Request([], tools=tools[:2])
            agent = Agent(server.model(), request, before_step=follow_changes(tools))
            await (run := client.run(agent, "Go.", state=state)).result()
        state = RunState.loads(run.state.dumps())
    names = [" ".join(offered(request)) for request in server.requests]
    assert names == ["echo", "new", "echo more", "echo more new"]


async def test_the_agent_after_a_handoff_gets_the_new_tools_too(serve, client, server):
    server.script(relist("echo", "new"), Reply(calls=[Call("transfer_to_next", {})]), "Done.")
    async with connect(serve([entry("echo")])) as tools:
        hook = follow_changes(tools)
        second = Agent(server.model(), Request([], tools=tools), name="next", before_step=hook)
        request = Request("Go.", tools=[*tools, second.handoff("Next.")])
        await client.run(server.model(), request, before_step=hook).result()
    assert list(offered(server.requests[2])) == ["echo", "new"]


async def test_hooks_for_two_toolsets_do_not_undo_a_third(serve, client, server):
    server.script(relist("echo", "new"), Reply(calls=[Call("echo", {})]), "Done.")

    def once(step):
        return None if step.progress.steps else step.with_request(tools=step.request.tools[:1])

    async with connect(serve([entry("echo")])) as one, connect(serve([entry("pay")])) as two:
        hooks = [once, follow_changes(one), follow_changes(two)]
        request = Request("Go.", tools=[*one, *two])
        await client.run(server.model(), request, before_step=hooks).result()
    assert [" ".join(offered(r)) for r in server.requests] == ["echo", "echo new", "echo new"]


async def test_a_tool_comes_back_just_after_a_rewind(serve, client, server):
    server.script(relist("echo"), "One.", "Two.")
    async with connect(serve([entry("echo"), entry("pay")])) as tools:
        agent = Agent(server.model(), Request([], tools=tools), before_step=follow_changes(tools))
        await (run := client.run(agent, "Go.")).result()
        await call(tools, "echo", tools=[entry("echo"), entry("pay")])
        await client.run(agent, "Again.", state=run.state.rewind(0)).result()
    assert [" ".join(offered(r)) for r in server.requests] == ["echo pay", "echo", "echo pay"]


@pytest.mark.parametrize("broken", [(None, 0), (0, None), (0, 1), (1, 0)])
async def test_an_approved_call_does_not_move_to_another_server(serve, client, server, broken):
    def connected(down):
        commands = ["no-such-program" if n == down else serve([entry("echo")]) for n in range(2)]
        return connect(*commands, skip_broken=True)

    async def resumed(tools):
        return await client.run(server.model(), Request([], tools=tools), state=state).result()

    server.script(Reply(calls=[Call("echo", {})]), "Done.")
    async with connected(broken[0]) as tools:
        run = client.run(server.model(), Request("Go.", tools=tools), approve=lambda call: DEFER)
        [pending] = (await run.result()).pending
        state = RunState.loads(run.state.approve(pending).dumps())
    async with connected(broken[1]) as tools:
        with pytest.raises(ConfigurationError, match="now has that name"):
            await resumed(tools)
    async with connected(broken[0]) as tools:
        assert (await resumed(tools)).steps[0].results[0].outcome == "ok"
