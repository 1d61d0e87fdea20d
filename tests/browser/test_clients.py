"""Every feature, through `ai` 6 and 7 and `@ag-ui/client`."""

import json

import pytest

from tests.browser.views import check_reload, texts, tools
from tests.ui.support import PNG, Shop, calling
from toolwire import Agent, Request, Tool, policy
from toolwire.testing import Call, ErrorReply, RawReply, Reply, Stall, StreamError

pytestmark = pytest.mark.browser
both_engines = pytest.mark.parametrize("engine", ["sqlite", "temporal"])

YES, NO = {"refund": {"approved": True}}, {"refund": {"approved": False, "reason": "Too much."}}


@pytest.fixture
async def tab(browser, ann):
    return await browser.open(ann.url)


async def test_text_reasoning_tools_and_a_handoff(browser, tab, ann, server):
    calls = [Call("lookup", {"order": "seven"}), Call("broken"), Call("lookup", "{not json")]
    server.script(
        Reply("Let me see.", reasoning="An order.", calls=calls),
        calling("transfer_to_billing"),
        Reply("It <b>has</b>\r\n\r\nshipped \u2028😀.", reasoning="Easy."),
        Reply(refusal="I will not."),
    )
    view = await tab.send("Where is it?")
    assert (view.status, view.error, view.toolsRun) == ("done", None, [])
    assert texts(view) == ["Where is it?", "Let me see.", "It <b>has</b>\r\n\r\nshipped \u2028😀."]
    assert texts(view, "reasoning") == ["An order.", "Easy."]
    assert [outcome for _, outcome in tools(view)] == ["ok", "error", "error", "ok"]
    assert '{"agent": "billing"}' in json.dumps(view.messages)
    view = await tab.send("Be rude.")
    assert (view.status, texts(view)[-1]) == ("cut_off", "I will not.")
    await check_reload(browser, ann.url, view)


async def test_sources(browser, serve, server):
    cite = [{"url": "https://a.example/", "title": "A"}, {"url": "javascript:x()", "title": "B"}]
    notes = [{"type": "url_citation", "url_citation": source} for source in [*cite, *cite]]
    choice = {
        "index": 0,
        "delta": {"content": "So.", "annotations": notes},
        "finish_reason": "stop",
    }
    server.script(RawReply(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n"))
    url = (await serve(Shop(server.model("chat")).agent)).url
    view = await (await browser.open(url)).send("Why?")
    shown = json.dumps(view.messages)
    assert [shown.count(text) for text in ("https://a.example/", '"B"', "javascript")] == [1, 1, 0]
    await check_reload(browser, url, view)


async def test_progress(browser, tab, ann, server, shop):
    server.script(calling("search"), "Done.")
    shop.gate.clear()
    sending = tab.send("Find it.")
    await tab.reports()
    shop.gate.set()
    view = await sending
    assert (view.progress[0], tools(view)) == ({"pages": 1}, [("search", "ok")])
    await check_reload(browser, ann.url, view)


@pytest.mark.parametrize("reload", [False, True])
async def test_approving_and_declining(browser, tab, ann, server, shop, reload):
    server.script(calling("refund", "lookup"), calling("refund", dollars=900), "As you wish.")
    view = await tab.send("Refund it.")
    assert (view.status, tools(view)[0], shop.refunds) == ("pending", ("refund", "open"), [])
    await check_reload(browser, ann.url, view)
    if reload:
        tab = await browser.open(ann.url, load=True)
        await tab.follow()
    await check_reload(browser, ann.url, await tab.decide(YES))
    view = await tab.decide(NO)
    assert tools(view) == [("refund", "ok"), ("lookup", "ok"), ("refund", "declined")]
    assert (texts(view), shop.refunds) == (["Refund it.", "As you wish."], [("ann", 5)])
    assert b"Too much." in server.requests[-1].body
    await check_reload(browser, ann.url, view)


async def test_a_new_message_declines_what_waits(browser, tab, ann, server, shop):
    server.script(calling("refund"), "Cancelled.")
    await tab.send("Refund it.")
    view = await tab.send("No, cancel that!")
    assert (texts(view)[-1], shop.refunds, len(server.requests)) == ("Cancelled.", [], 2)
    assert tools(await tab.load()) == [("refund", "declined")]


@pytest.mark.parametrize("reload", [False, True])
async def test_a_tool_that_the_browser_runs(browser, tab, ann, server, shop, reload):
    server.script(calling("locate", "lookup"), calling("refund", "locate"), "Oslo it is.")
    view = await tab.send("Where am I?")
    if reload:
        tab = await browser.open(ann.url, load=True)
        view = await tab.follow()
    assert (view.status, view.toolsRun) == ("pending", ["locate"])
    await tab.decide({"locate": {"output": {"city": "Bergen"}}})
    view = await tab.decide({"locate": {"output": {"city": "Oslo"}}} | YES)
    assert (view.status, [outcome for _, outcome in tools(view)]) == ("done", ["ok"] * 4)
    sent = server.requests[-1].body
    assert (sent.count(b"Bergen"), sent.count(b"Oslo"), len(shop.refunds)) == (1, 1, 1)
    await check_reload(browser, ann.url, view)


@both_engines
async def test_sub_agents_and_an_approval_two_levels_down(browser, tab, ann, server, shop):
    server.script(
        Reply("I will ask.", calls=[Call("research", {"task": "Look."}), Call("lookup")]),
        calling("clerk", task="Pay.", text="Over to the clerk."),
        Reply(reasoning="It is due.", calls=[Call("refund")]),
        *("The clerk paid.", "It was paid.", "All done."),
    )
    view = await tab.send("Sort it out.")
    assert [name for name, outcome in tools(view) if outcome == "open"] == [
        "research",
        "clerk",
        "refund",
    ]
    await check_reload(browser, ann.url, view)
    view = await tab.decide(YES)
    assert texts(view) == ["Sort it out.", "I will ask.", "All done."]
    assert ({outcome for _, outcome in tools(view)}, shop.refunds) == ({"ok"}, [("ann", 5)])
    assert all(text in json.dumps(view.messages) for text in ("Over to the clerk.", "It is due."))
    await check_reload(browser, ann.url, view)


@pytest.mark.parametrize("ending", ["approve", "stop"])
async def test_parallel_sub_agents_beside_an_approval(browser, tab, ann, server, shop, ending):
    def reply(request):
        first, last = (json.dumps(request.json["input"][index]) for index in (0, -1))
        if "function_call_output" in last:
            return Reply("Over.", reasoning="That is all.")
        if "Go" in first:
            tasks = [Call("research", {"task": task}) for task in ("pay", "look", "pay")]
            return Reply("Asking.", calls=[*tasks, Call("refund")])
        return calling("refund" if "pay" in first else "lookup", text="On it.")

    server.default = reply
    view = await tab.send("Go")
    assert tools(view).count(("refund", "open")) == 3
    await check_reload(browser, ann.url, view)
    if ending == "approve":
        view = await tab.decide(YES)
        await check_reload(browser, ann.url, view)
    else:
        await tab.stop()
        view = await tab.load()
    assert len(shop.refunds) == (3 if ending == "approve" else 0)
    assert "open" not in dict(tools(view)).values()


async def test_arguments_are_shown_as_the_tool_gets_them(browser, serve, server):
    """The model writes them in a strict schema's shape, with null for what it leaves out."""
    schema = {"type": "object", "properties": {"note": {"type": "string"}}}
    tool = Tool.from_schema("jot", schema, execute=lambda arguments: "Noted.")
    agent = Agent(server.model(), Request([], tools=[tool]), policy=policy.auto_strict)
    server.script(calling("jot", note=None), "Done.")
    url = (await serve(agent)).url
    view = await (await browser.open(url)).send("Go")
    assert tools(view) == [("jot", "ok")] and "note" not in json.dumps(view.messages)
    await check_reload(browser, url, view)


@pytest.mark.parametrize("value", [{"__proto__": {}}, {"a": {"constructor": {"prototype": 1}}}])
async def test_keys_that_javascript_distrusts(browser, serve, server, value):
    schema = {"type": "object", "properties": {}}
    tool = Tool.from_schema("echo", schema, execute=lambda arguments: arguments)
    server.script(calling("echo", **value), "Done.")
    url = (await serve(Agent(server.model(), Request([], tools=[tool])))).url
    view = await (await browser.open(url)).send("Go")
    assert (view.error, tools(view)) == (None, [("echo", "ok")])
    await check_reload(browser, url, view)


async def test_uploads(browser, tab, ann, server):
    pdf = {"mediaType": "application/pdf", "url": "data:application/pdf;base64,JVBERi0xLjc="}
    server.script("Nice.")
    view = await tab.send(
        "Look.", [{"mediaType": "image/png", "url": PNG}, pdf | {"filename": "a.pdf"}]
    )
    image, file, _ = server.requests[0].json["input"][-1]["content"]
    assert (image["image_url"], file["file_data"], file["filename"]) == (PNG, pdf["url"], "a.pdf")
    await check_reload(browser, ann.url, view)


@both_engines
async def test_regenerating_and_editing(browser, tab, ann, server):
    server.script("One.", calling("transfer_to_billing"), "Two.", "Again.", "Anew.", "Last.")
    await tab.send("First")
    await tab.send("Second")
    view = await tab.regenerate()
    assert (texts(view), tools(view)) == (["First", "One.", "Second", "Again."], [])
    assert server.requests[3].json == server.requests[1].json  # The handoff is undone too.
    await check_reload(browser, ann.url, view)
    await tab.edit(0, "Edited")
    view = await tab.send("More")
    assert texts(view) == ["Edited", "Anew.", "More", "Last."]
    assert not any(word in server.requests[5].body for word in (b"First", b"Second", b"Again"))
    await check_reload(browser, ann.url, view)


def breaking():
    fault = StreamError(after_events=-1)
    return Reply("Wrong words", reasoning="Wrong idea", calls=[Call("lookup")], fault=fault)


@both_engines
async def test_a_retried_step_leaves_no_text_behind(browser, tab, ann, server):
    server.script(calling("lookup", text="First."), breaking(), Reply("Right.", reasoning="Ah."))
    view = await tab.send("Go")
    if browser.kind == "ai6":  # It cannot retract text, so it fails, and its page loads again.
        assert "reset-step" in view.error
        await tab.load()
        view = await tab.follow()
    assert (texts(view), texts(view, "reasoning")) == (["Go", "First.", "Right."], ["Ah."])
    assert (view.error, view.status, tools(view)) == (None, "done", [("lookup", "ok")])
    await check_reload(browser, ann.url, view)


async def test_without_deltas_no_client_sees_a_retry(browser, serve, server):
    server.script(breaking(), "Right.")
    url = (await serve(deltas=False)).url
    view = await (await browser.open(url)).send("Go")
    assert (view.error, texts(view), texts(view, "reasoning")) == (None, ["Go", "Right."], [])
    await check_reload(browser, url, view)


async def test_a_call_that_was_written_as_text(browser, serve, server):
    """The repair replaces text that was streamed, within one reply."""
    server.script('<tool_call>{"name": "lookup", "arguments": {}}</tool_call>', "Shipped.")
    url = (await serve(Shop(server.model(), policy=policy.repair_calls).agent)).url
    tab = await browser.open(url)
    view = await tab.send("Go")
    if browser.kind == "ai6":
        await tab.load()
        view = await tab.follow()
    assert (texts(view), tools(view)) == (["Go", "Shipped."], [("lookup", "ok")])
    await check_reload(browser, url, view)


async def test_a_failure_never_looks_finished(browser, tab, ann, server):
    server.script(calling("lookup", text="First."), ErrorReply(401), "Fine.")
    view = await tab.send("Go")
    assert (view.status, view.error) == ("failed", "The answer could not be finished.")
    await check_reload(browser, ann.url, view)
    assert texts(await tab.regenerate()) == ["Go", "Fine."]


@both_engines
async def test_a_reload_picks_the_answer_up_after_the_tab_closed(browser, tab, ann, server, shop):
    server.script(
        calling("lookup"), Reply("Half way.", reasoning="Hm.", calls=[Call("lookup")]), "End."
    )
    shop.gate.clear()
    sending = tab.send("Go")
    await tab.shows("Half way.")
    await tab.leave()
    await sending
    again = await browser.open(ann.url, load=True)
    following = again.follow()
    await again.shows("Half way.")
    shop.gate.set()
    view = await following
    assert (view.status, texts(view)) == ("done", ["Go", "Half way.", "End."])
    await check_reload(browser, ann.url, view)
    assert (await again.follow()).messages == view.messages


async def test_a_reload_after_an_approval_gets_valid_messages(browser, tab, ann, server, shop):
    server.script(calling("refund"), "Paid.")
    await tab.send("Refund it.")
    shop.gate.clear()
    deciding = tab.decide(YES)
    await tab.shows("Paid.")
    again = await browser.open(ann.url, load=True)
    following = again.follow()
    await again.shows("Paid.")
    shop.gate.set()
    await deciding
    assert tools(await following) == [("refund", "ok")]
    if browser.kind != "agui":
        await again.validate()


@pytest.mark.parametrize("protocol", ["responses", "messages"])
async def test_stop_keeps_the_partial_answer(browser, serve, server, protocol):
    server.script(Reply("One two", reasoning="Hm.", fault=Stall(after_events=-2)), "Going on.")
    url = (await serve(Shop(server.model(protocol)).agent)).url
    tab = await browser.open(url)
    sending = tab.send("Go")
    await tab.shows("One two")
    await tab.stop()
    view = await sending
    assert (view.status, view.error, texts(view)) == ("stopped", None, ["Go", "One two"])
    await check_reload(browser, url, view)
    assert texts(await tab.send("And?"))[-1] == "Going on."
    assert b"One two" in server.requests[1].body


@both_engines
async def test_stop_reaches_a_sub_agents_tool(browser, tab, ann, server, shop):
    server.script(calling("research", task="Look."), calling("search"))
    shop.gate.clear()
    sending = tab.send("Go")
    await tab.reports()
    await tab.stop()
    view = await sending
    assert (view.status, tools(view)) == ("stopped", [("research", "error"), ("search", "error")])
    await check_reload(browser, ann.url, view)


async def test_keep_alives_are_ignored(browser, serve, server):
    server.script(Reply("One two", fault=Stall(seconds=0.1)))
    view = await (await browser.open((await serve(keep_alive=0.005)).url)).send("Go")
    assert (view.error, texts(view)) == (None, ["Go", "One two"])
