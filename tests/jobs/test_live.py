import asyncio
import gc
import io
import itertools
import sqlite3
from contextlib import closing
from pathlib import Path

import attrs
import pytest
from tqdm.asyncio import tqdm

import toolwire as tw
from tests.jobs.conftest import answers, asked, collect, echo, questions
from toolwire import policy
from toolwire.testing import Call, ErrorReply, Reply, Stall

HELD = Reply("a", fault=Stall(before_headers=True))


@attrs.frozen
class Total:
    total: int


@pytest.mark.parametrize("form", ["mapping", "pairs", "async"])
async def test_each_key_gets_its_own_outcome(server, client, form):
    async def pairs():
        for pair in questions(300).items():
            yield pair

    server.default = echo
    given = {"mapping": questions(300), "pairs": iter(questions(300).items()), "async": pairs()}
    assert await collect(client.map(server.model("chat"), given[form])) == answers(300)


async def test_an_items_failure_is_its_outcome(server, client):
    server.default = lambda request: ErrorReply(400) if asked(request) == 1 else echo(request)
    requests = {**questions(3), 3: 7, 4: tw.Request("Question 4", output=Total)}
    got = await collect(client.map(server.model(), requests))
    kinds = [str, tw.ProviderError, str, tw.RequestError, tw.OutputMismatchError]
    assert [type(got[key]) for key in range(5)] == kinds


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (ErrorReply(401), tw.AuthenticationError),
        (ErrorReply(429, code="insufficient_quota"), tw.QuotaError),
        (ErrorReply(404, "No such model.", code="model_not_found"), tw.ProviderError),
        (ErrorReply(400, "User location is not supported for the API use."), tw.ProviderError),
        (ErrorReply(400, "You must be verified to stream this model."), tw.ProviderError),
    ],
)
async def test_a_failure_that_would_hit_all_ends_the_job_but_keeps_what_was_sent(
    server, error, kind
):
    refused, got = asyncio.Event(), {}

    async def answer(request):
        if asked(request):
            await server.received(2)
            refused.set()
            return error
        await refused.wait()
        return Reply("late", fault=Stall(seconds=0.1))

    server.default = answer
    async with tw.Client(pace=tw.Pace(concurrency=2)) as client:
        job = client.map(server.model(), questions(1000))
        for _ in range(2):
            with pytest.raises(kind):
                async for key, outcome in job:
                    got[key] = outcome.text
    assert got == {0: "late"} and len(server.requests) == 2


async def test_an_error_of_the_input_is_raised(server, client):
    def broken():
        yield 0, "Question 0"
        raise OSError("disk")

    server.default = echo
    with pytest.raises(OSError, match="disk"):
        await collect(client.map(server.model(), broken()))
    with pytest.raises(tw.RequestError, match="pairs"):
        await collect(client.map(server.model(), ["ab"]))


async def test_endless_input_is_read_only_as_needed_and_dropping_the_job_stops_it(server, client):
    server.default, numbers = echo, itertools.count()
    before = asyncio.all_tasks()
    job = client.map(server.model("chat"), ((n, f"Question {n}") for n in numbers))
    await anext(job)
    await server.received(256 + 64)
    await asyncio.sleep(0.1)
    assert next(numbers) < 400
    ours = [task for task in asyncio.all_tasks() - before if "Live" in repr(task.get_coro())]
    del job
    gc.collect()
    assert not (await asyncio.wait(ours, timeout=5))[1]


async def test_outcomes_come_while_the_input_is_waiting(server, client):
    taken = asyncio.Event()

    async def slow():
        yield 0, "Question 0"
        await taken.wait()
        yield 1, "Question 1"

    server.default = echo
    async for _ in client.map(server.model(), slow()):
        taken.set()
    assert len(server.requests) == 2


async def test_a_closed_job_never_looks_whole(server, client):
    server.default = HELD
    job = client.map(server.model(), questions(3))
    reading = asyncio.create_task(collect(job))
    await server.received(3)
    await job.aclose()
    for read in (reading, anext(job)):
        with pytest.raises(tw.IncompleteStreamError):
            await read
    await server.idle()


async def test_cancel_sends_no_more_and_gives_what_was_sent(server):
    server.default, got = echo, []
    async with tw.Client(pace=tw.Pace(concurrency=2)) as client:
        async for key, _ in (job := client.map(server.model(), questions(1000))):
            got.append(key)
            await job.cancel()
    assert sorted(got) == sorted(map(asked, server.requests)) and len(got) < 100


async def test_a_call_that_fails_after_a_cancel_is_not_retried(server, client):
    cancelled = asyncio.Event()

    async def answer(request):
        await cancelled.wait()
        return ErrorReply(500)

    server.default = answer
    reading = asyncio.create_task(collect(job := client.map(server.model(), questions(3))))
    await server.received(3)
    await job.cancel()
    cancelled.set()
    assert [error.status for error in (await reading).values()] == [500] * 3
    assert len(server.requests) == 3


async def test_the_wait_in_a_jobs_own_line_does_not_count_towards_total_timeout(server):
    server.default = lambda request: echo(request) if asked(request) == 1 else HELD
    async with tw.Client(total_timeout=2, pace=tw.Pace(requests=28)) as client:
        got = await collect(client.map(server.model(), questions(2)))
    assert isinstance(got[0], tw.RequestTimeoutError) and got[1] == "Answer 1"


async def test_tqdm_knows_the_total_if_the_requests_have_one(server, client):
    server.default = echo
    for requests, total in [(questions(3), 3), (iter(questions(3).items()), None)]:
        with tqdm(client.map(server.model(), requests), file=io.StringIO()) as bar:
            assert len([pair async for pair in bar]) == bar.n == 3
            assert bar.total == total


async def test_a_stored_job_asks_again_only_what_changed_or_failed_in_passing(server, store):
    failures = {1: ErrorReply(400, code="bad", param="p"), 2: ErrorReply(503)}
    server.default = lambda request: failures.get(asked(request)) or echo(request)
    requests, charges = questions(4), []
    async with tw.Client(max_retries=0, on_charge=charges.append) as client:
        first = await collect(client.map(server.model(), requests, store=store))
        failures.clear()
        server.requests.clear()
        requests[3] = tw.Request("Question 3", temperature=0.5)
        second = await collect(client.map(server.model(), requests, store=store))
        assert sorted(map(asked, server.requests)) == [2, 3] and len(charges) == 4
        await collect(client.map(server.model(id="other"), questions(1), store=store))
        assert len(server.requests) == 3
    assert (type(second[1]), str(second[1]), second[1].param) == (
        type(first[1]),
        str(first[1]),
        "p",
    )
    assert [second[key] for key in (0, 2, 3)] == ["Answer 0", "Answer 2", "Answer 3"]


async def test_a_stored_outcome_is_whole(server, client, model, tmp_path):
    tool = tw.ToolDefinition("f", None, {"type": "object", "properties": {}})
    requests = {
        ("typed", 1): tw.Request("Question 0", output=Total),
        Path("unfit"): tw.Request("Question 1", output=Total),
        "calls": tw.Request("Question 2", tools=[tool], extra_headers={"x-token": "secret-1"}),
    }
    replies = ['{"total": 3}', "no", Reply(reasoning="hm", calls=[Call("f", {"a": 1})])]
    server.default = lambda request: replies[asked(request)]
    first = {key: got async for key, got in client.map(model, requests, store=tmp_path)}
    requests["calls"] = attrs.evolve(requests["calls"], extra_headers={"x-token": "secret-2"})
    second = {key: got async for key, got in client.map(model, requests, store=tmp_path)}
    assert len(server.requests) == 3
    assert second["typed", 1].output == Total(3) and second["calls"] == first["calls"]
    assert isinstance(second[Path("unfit")], tw.OutputMismatchError)


async def test_a_store_that_cannot_be_used_costs_nothing(server, client, tmp_path, store):
    (tmp_path / "file").write_text("")
    with pytest.raises(tw.ToolwireError):
        await collect(client.map(server.model(), questions(3), store=tmp_path / "file"))
    with pytest.raises(tw.RequestError, match="keys"):
        await collect(client.map(server.model(), {object(): "Hi"}, store=store))
    assert server.requests == []


@pytest.mark.parametrize("wrong", [{"requests": "Hi"}, {"requests": 3}, {"batch": 1}, {"store": 3}])
async def test_a_wrong_argument_is_refused_at_once(server, client, wrong):
    with pytest.raises(tw.RequestError, match=next(iter(wrong))):
        client.map(server.model(), **{"requests": {}} | wrong)


async def test_a_reply_is_stored_as_it_came_and_repaired_once(server, store):
    tool = tw.ToolDefinition(
        "f", None, {"type": "object", "properties": {"a": {"type": "integer"}}}
    )
    server.script(Reply(calls=[Call("f", {"a": "1"})]))
    requests, got = {0: tw.Request("Hi", tools=[tool])}, []
    for policies in (policy.repair_calls, policy.repair_calls, None):
        async with tw.Client(policy=policies) as client:
            got += [reply async for _, reply in client.map(server.model(), requests, store=store)]
    assert [reply.tool_calls[0].arguments["a"] for reply in got] == [1, 1, "1"]
    assert got[0].warnings == got[1].warnings


@pytest.mark.parametrize("thing", ["Item with id 'rs_1'", "Container 'c_1'", "Vector store 'vs_1'"])
async def test_a_404_for_what_one_request_names_is_its_own_outcome(server, client, thing):
    missing = ErrorReply(404, f"{thing} not found.")
    server.default = lambda request: echo(request) if asked(request) else missing
    got = await collect(client.map(server.model(), questions(2)))
    assert (got[0].status, got[1]) == (404, "Answer 1")


async def test_one_flagged_input_does_not_end_the_job(server, client):
    flagged = ErrorReply(403, 'm requires moderation on X. Your input was flagged for "violence".')
    server.default = lambda request: echo(request) if asked(request) else flagged
    got = await collect(client.map(server.model("chat"), questions(2)))
    assert isinstance(got[0], tw.ContentPolicyError) and got[1] == "Answer 1"


@pytest.mark.parametrize("batch", [False, True])
async def test_a_source_that_is_cancelled_is_not_taken_for_a_whole_job(server, client, batch):
    async def source():
        yield 0, "Question 0"
        raise asyncio.CancelledError

    server.default = echo
    with pytest.raises(tw.IncompleteStreamError):
        await collect(client.map(server.model(), source(), batch=batch))


@pytest.mark.parametrize("kind", [RuntimeError, tw.LimitError])
async def test_an_on_charge_that_raises_ends_the_job_and_loses_no_reply(
    server, client, store, kind
):
    def refuse(charge):
        raise kind("Over budget.")

    server.default = echo
    async with tw.Client(on_charge=refuse, pace=tw.Pace(concurrency=2)) as guarded:
        with pytest.raises(kind, match="budget"):
            await collect(guarded.map(server.model(), questions(20), store=store))
    assert len(server.requests) < 20
    assert await collect(client.map(server.model(), questions(20), store=store)) == answers(20)
    assert len(server.requests) == 20


async def test_a_reply_is_stored_without_waiting_for_on_charge(server, store):
    def is_stored():
        query = "SELECT 1 FROM toolwire_objects WHERE name LIKE '%/results/%'"
        with closing(sqlite3.connect(store.removeprefix("sqlite:///"))) as db:
            return db.execute(query).fetchall()

    async def until_stored(charge):
        while not is_stored():  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    server.default = echo
    async with asyncio.timeout(20), tw.Client(on_charge=until_stored) as slow:
        assert await collect(slow.map(server.model(), questions(1), store=store)) == answers(1)
