import time

import pytest
from attrs import evolve

from tests.runs.support import (
    QUICK,
    agent_of,
    calling,
    outputs,
    payments,
)
from toolwire import (
    Agent,
    AuthenticationError,
    ConfigurationError,
    HistoryError,
    OutputMismatchError,
    ProviderError,
    QuotaError,
    RateLimitError,
    Request,
    RunError,
    ServerError,
    StepRestarted,
    TextDelta,
    Tool,
    providers,
)
from toolwire.hooks import fallback, retry_output
from toolwire.testing import ErrorReply, Reply, Reset


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (ErrorReply(401, "No."), AuthenticationError),
        (ErrorReply(429, "No.", code="insufficient_quota"), QuotaError),
        (ErrorReply(400, "No.", param="input", headers={"X-Note": "a"}), ProviderError),
        (ErrorReply(429, "No.", headers={"retry-after": "86400"}), RateLimitError),
    ],
)
async def test_what_waiting_cannot_cure_is_not_retried(start, server, client, reply, expected):
    server.default = reply
    run = await start(agent_of(server))
    with pytest.raises(expected) as caught:
        await run.result()
    assert len(server.requests) == 1
    with pytest.raises(expected) as plain:
        await client.generate(server.model(), "Go.")
    error = caught.value
    assert (type(error), error.run.messages[0].text) == (expected, "Go.")
    for name in ("status", "message", "code", "param", "retry_after", "body"):
        assert getattr(error, name) == getattr(plain.value, name)
    assert error.headers.get("x-note") == reply.headers.get("X-Note")


async def test_retry_after_is_honoured_and_hooks_run_once(start, server):
    times = []

    def at(reply):
        return lambda request: times.append(time.monotonic()) or reply

    server.script(at(ErrorReply(429, headers={"retry-after": "2"})), at("Done."))
    run = await start(agent_of(server, before_step=lambda step: step.add("Be brief.")))
    assert [m.text for m in (await run.result()).messages] == ["Go.", "Be brief.", "Done."]
    assert times[1] - times[0] >= 2


async def test_a_reply_that_broke_off_is_restarted(start, server):
    server.script(Reply("one two three", fault=Reset(after_events=5)), "four")
    run = await start(agent_of(server, max_steps=1))
    events = [event async for event in run.events()]
    assert isinstance(events[-3], StepRestarted)
    assert (events[-2], (await run.result()).text) == (TextDelta("four"), "four")


async def test_retries_end_even_if_a_hook_always_tries_again(start, server):
    server.default = ErrorReply(503)
    run = await start(agent_of(server, max_retries=1, max_steps=3, on_error=lambda _, step: step))
    with pytest.raises(ServerError):
        async for _ in run.events():
            pass
    assert len(server.requests) == 6


async def test_a_fallback_holds_on_another_worker(site, serve, runs, server, name):
    def agent():
        pay, _ = payments(manual=True)
        spare = server.model("chat", "spare")
        return agent_of(server, pay, max_retries=1, on_error=fallback(spare))

    server.script(ErrorReply(503), ErrorReply(503), ErrorReply(503), calling("pay", amount=1), "Ok")
    async with site.process(agent()):
        run = await runs.start("agent", "Go.", id=name)
        await run.pending()
    run = await (await serve(agent())).get(name)
    await run.approve(*await run.pending())
    assert (await run.result()).text == "Ok"
    assert [request.json["model"] for request in server.requests] == 2 * ["scripted"] + 3 * [
        "spare"
    ]


async def test_a_change_that_cannot_be_kept_is_refused_before_the_call(start, server):
    other = server.model(id="unlisted")
    run = await start(agent_of(server, before_step=lambda step: evolve(step, model=other)))
    with pytest.raises(ConfigurationError, match=r"unlisted.*alternatives"):
        await run.result()
    assert not server.requests


async def test_output_that_does_not_fit(start, server):
    server.script("Oops.", "Oops again.")
    run = await start(agent_of(server, output=list[int], on_error=retry_output(1)))
    with pytest.raises(OutputMismatchError) as caught:
        await run.result()
    assert (caught.value.response.text, len(caught.value.run.steps)) == ("Oops again.", 2)


async def test_a_tool_that_raises_is_not_run_again(start, runs, server, caplog):
    tries = []

    @Tool.make
    def pay() -> None:
        tries.append(1)
        raise KeyError("no such account")

    server.script(calling("pay"), "Sorry.")
    run = await start(agent_of(server, pay))
    with pytest.raises(RunError, match="KeyError: 'no such account'") as caught:
        await run.result()
    assert (caught.value.kind, 'raise KeyError("no such' in caplog.text) == ("KeyError", True)
    assert ((await (await runs.resume(run.id)).result()).text, tries) == ("Sorry.", [1])


async def test_a_failed_run_is_resumed_where_it_stopped(start, runs, server):
    pay, paid = payments()
    server.script(calling("pay", amount=1), ErrorReply(401), "Done.")
    run = await start(agent_of(server, pay))
    with pytest.raises(AuthenticationError):
        await run.result()
    assert (await (await runs.resume(run.id)).result()).text == "Done."
    assert (paid, outputs(server.requests[2])) == ([1], ["Paid 1."])


@pytest.mark.parametrize("harm", ["missing", "damaged"])
@pytest.mark.parametrize("which", [1, -1])
async def test_a_harmed_object_is_a_clear_error(start, server, site, harm, which):
    server.script("Done.")
    await (run := await start(agent_of(server))).result()
    path, data = [found for found in (await site.objects()).items() if "/log/" in found[0]][which]
    data = bytearray(data)
    data[len(data) // 2] ^= 1
    await site.overwrite(path, None if harm == "missing" else bytes(data))
    runs = site.open[0]  # It has not read the run yet.
    with pytest.raises(HistoryError, match=f"{path} is {harm}"):
        await (await runs.get(run.id)).result()
    with pytest.raises(HistoryError, match=f"{path} is {harm}"):
        [event async for event in (await runs.get(run.id)).events()]


@pytest.mark.parametrize("ending", ["provider", "tool"])
async def test_no_secret_is_stored(start, server, site, monkeypatch, ending):
    monkeypatch.setenv("DATABASE_PASSWORD", "hush-database")
    hush = {"base_url": server.url, "headers": {"x-token": "hush-header"}}
    first = providers.OpenAI(api_key="hush-first", **hush).model("first")
    second = providers.OpenAI(api_key="hush-second", **hush).model("second")
    headers = {"x-api-key": "hush-hook"}

    @Tool.make
    def connect() -> None:
        raise OSError("hush-database and hush-first were refused") from OSError("hush-cause")

    def echo(request):
        said = request.headers["authorization"]
        return ErrorReply(401, f"Bad {said}", headers={"set-cookie": "hush-cookie", "echo": said})

    server.script(echo, echo if ending == "provider" else calling("connect"))
    agent = Agent(
        first,
        Request([], tools=[connect], extra_query={"key": "hush-query"}),
        context="hush-context",
        before_step=lambda step: step.with_request(extra_headers=headers),
        on_error=fallback(second),
        alternatives=[headers],
        backoff=QUICK,
    )
    run = await start(agent)
    with pytest.raises((AuthenticationError, RunError), match="redacted"):
        await run.result()
    assert server.requests[1].headers["x-api-key"] == "hush-hook"
    assert b"hush" not in await site.history(run.id) + await site.stored()
