import asyncio
from decimal import Decimal

import attrs
import pytest

import toolwire as tw
from tests.jobs.conftest import answers, asked, collect, echo, leave, polled, questions
from toolwire import policy
from toolwire.protocols.batches import anthropic, gemini, mistral, openai
from toolwire.testing import Call, EarlyEnd, ErrorReply, RawReply, Reply, Reset, Stall
from toolwire.testing.payload import from_error


@attrs.frozen
class Total:
    total: int


@pytest.fixture(autouse=True)
def answering(server):
    server.default = echo


def inputs(server):
    return [file for file in server.files.values() if file.purpose != "batch_output"]


@pytest.mark.parametrize("count", [0, 3, 150])
async def test_results_are_matched_by_id_charged_once_and_the_input_is_removed(
    server, model, count
):
    charges = []
    async with tw.Client(on_charge=charges.append) as client:
        assert await collect(client.map(model, questions(count), batch=True)) == answers(count)
    assert len(server.batches) == bool(count) and inputs(server) == []
    assert [charge.usage.batch and charge.complete for charge in charges] == [True] * count


async def test_policies_strict_conversion_and_typed_output_are_as_in_a_live_call(server, model):
    schema = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "string"}}}
    requests = {
        0: tw.Request("Question 0", output=Total),
        1: tw.Request("Question 1", output=Total),
        2: tw.Request("Question 2", tools=[tw.ToolDefinition("f", None, schema)]),
        3: tw.Request("Question 3", stop=["END"]),
    }
    replies = ['{"total": 3}', "no", Reply(calls=[Call("f", {"a": 1, "b": None})]), "a END b"]
    server.default = lambda request: replies[asked(request)]
    async with tw.Client(policy=[policy.auto_strict, policy.no_store]) as client:
        live = {key: got async for key, got in client.map(model, requests)}
        got = {key: got async for key, got in client.map(model, requests, batch=True)}
        bodies = [
            client.prepare(model, request, stream=False).body for request in requests.values()
        ]
    sent = [
        request.json for batch in server.batches.values() for request in batch.requests.values()
    ]
    assert sorted(sent, key=lambda body: bodies.index(body)) == bodies
    assert got[0].output == Total(3) and got[0].usage.batch and got[3].text == "a "
    assert isinstance(got[1], tw.OutputMismatchError) and got[1].response.usage.batch
    assert got[2].tool_calls[0].arguments == live[2].tool_calls[0].arguments


@pytest.mark.parametrize("limit", ["MAX_REQUESTS", "MAX_BYTES"])
async def test_a_job_is_split_at_the_limits(server, client, model, monkeypatch, limit):
    for api in (openai, anthropic, gemini, mistral):
        monkeypatch.setattr(api, limit, 3 if limit == "MAX_REQUESTS" else 1200)
    got = await collect(
        client.map(model, {**questions(8), 8: "Question 8" + "." * 1200}, batch=True)
    )
    assert isinstance(got.pop(8), str if limit == "MAX_REQUESTS" else tw.RequestError)
    assert got == answers(8) and len(server.batches) > 1
    assert max(len(batch.requests) for batch in server.batches.values()) <= 4


async def test_requests_with_other_headers_go_in_their_own_batch(server, client):
    other = tw.Request("Question 2", extra_headers={"OpenAI-Project": "p"})
    assert await collect(
        client.map(server.model(), {**questions(2), 2: other}, batch=True)
    ) == answers(3)
    own = [request for request in server.requests if "openai-project" in request.headers]
    assert len(server.batches) == 2 and 2 * len(own) == len(server.requests)


async def test_a_requests_error_has_its_class_and_only_a_final_one_is_stored(
    server, client, model, store
):
    server.default = None
    server.script(ErrorReply(400, "Bad."), ErrorReply(500), ErrorReply(429), "ok")
    got = await collect(client.map(model, questions(4), batch=True, store=store))
    assert [type(got[key]) for key in range(4)] == [
        tw.ProviderError,
        tw.ServerError,
        tw.RateLimitError,
        str,
    ]
    server.default = echo
    got = await collect(client.map(model, questions(4), store=store))  # Live calls share results.
    assert [got[0].message, got[1], got[2], got[3]] == ["Bad.", "Answer 1", "Answer 2", "ok"]


@pytest.mark.parametrize("count", [4, 120])
@pytest.mark.parametrize("ending", ["expired", "failed", "cancelled"])
async def test_each_key_has_one_outcome_however_the_batch_ends(
    server, client, model, store, ending, count
):
    server.batches.ending, server.batches.answered = ending, 2
    got = await collect(client.map(model, questions(count), batch=True, store=store))
    done = 0 if ending == "failed" else 2
    assert [got[key] for key in range(done)] == [*answers(done).values()]
    codes = {got[key].code for key in range(done, count)}
    assert codes == {
        "api_error"
        if (ending, model.protocol.name) == ("failed", "messages")
        else f"batch_{ending}"
    }
    server.batches.ending = "completed"
    assert await collect(client.map(model, questions(count), batch=True, store=store)) == answers(
        count
    )
    assert [len(batch.requests) for batch in server.batches.values()] == [count, count - done]
    assert inputs(server) == []


async def test_cancel_keeps_what_was_answered(server, client, model):
    server.batches.polls, server.batches.answered = None, 1
    job = client.map(model, questions(3), batch=True)
    reading = asyncio.create_task(collect(job))
    await polled(server)
    await job.cancel()
    got = await reading
    assert [got[0], got[1].code, got[2].code] == ["Answer 0", "batch_cancelled", "batch_cancelled"]


async def test_leaving_cancels_a_batch_that_nobody_could_collect(server, client, model):
    server.batches.polls = None
    await leave(client.map(model, questions(120), batch=True), server)
    assert [batch.ending for batch in server.batches.values()] == ["cancelled"]
    assert inputs(server) == []


async def test_a_stored_batch_runs_on_and_is_collected_by_a_changed_job(
    server, client, model, store
):
    server.batches.polls = None
    await leave(client.map(model, questions(4), batch=True, store=store), server)
    [first] = server.batches.values()
    first.polls = server.batches.polls = 0
    changed = {3: "Question 3", 1: "Question 11", 0: "Question 0"}
    got = await collect(client.map(model, changed, batch=True, store=store))
    assert got == {0: "Answer 0", 1: "Answer 11", 3: "Answer 3"}
    assert await collect(client.map(model, questions(4), batch=True, store=store)) == answers(4)
    assert [len(batch.requests) for batch in server.batches.values()] == [4, 1]


async def test_a_later_job_can_cancel_a_stored_batch(server, client, model, store):
    server.batches.polls = None
    await leave(client.map(model, questions(2), batch=True, store=store), server)
    job = client.map(model, questions(3), batch=True, store=store)
    await job.cancel()
    assert [batch.ending for batch in server.batches.values()] == ["cancelled"]
    assert [error.code for error in (await collect(job)).values()] == ["batch_cancelled"] * 3


@pytest.mark.parametrize(
    "fault", [Stall(before_headers=True), Reset(before_headers=True), EarlyEnd()]
)
async def test_a_batch_whose_reply_was_lost_is_found_among_others(server, model, fault):
    async with tw.Client(idle_timeout=1, backoff=tw.Backoff(first=0)) as client:
        await collect(client.map(model, questions(3), batch=True))
        server.batches.faults.append(fault)
        server.batches.polls = 0
        reading = asyncio.create_task(collect(client.map(model, questions(3), batch=True)))
        assert await reading == answers(3)
    assert len(server.batches) == 2


@pytest.mark.parametrize("status", [429, 500])
async def test_a_creation_that_left_no_batch_is_tried_again(server, client, model, status):
    await collect(client.map(model, questions(3), batch=True))  # Alike, but not the same.
    server.batches.faults.append(ErrorReply(status))
    assert await collect(client.map(model, questions(3), batch=True)) == answers(3)
    assert len(server.batches) == 2


@pytest.mark.parametrize(
    ("fault", "was_created"),
    [(Reset(before_headers=True), True), (ErrorReply(504), False), (ErrorReply(524), False)],
)
async def test_an_unanswered_creation_is_left_to_the_next_run(
    server, client, model, store, monkeypatch, fault, was_created
):
    server.batches.faults.append(fault)
    with monkeypatch.context() as patch:
        patch.setattr(server.batches, "values", list)  # The provider's list lags.
        got = await collect(client.map(model, questions(3), batch=True, store=store))
    assert len(got) == 3 and all("may exist" in error.__notes__[-1] for error in got.values())
    assert len(server.batches) == was_created
    assert await collect(client.map(model, questions(3), batch=True, store=store)) == answers(3)
    assert len(server.batches) == 1 and inputs(server) == []


async def test_the_next_run_waits_for_a_batch_that_is_listed_late(
    server, client, model, store, monkeypatch, caplog
):
    def job():
        return collect(client.map(model, questions(3), batch=True, store=store))

    listed = server.batches.values
    monkeypatch.setattr("toolwire.operations.jobs.batch.LONG_LISTING_SECONDS", 600)
    monkeypatch.setattr(
        server.batches, "values", lambda: listed() if "Still looking" in caplog.text else []
    )
    server.batches.faults.append(Reset(before_headers=True))
    assert all("may exist" in error.__notes__[-1] for error in (await job()).values())
    assert await job() == answers(3) and len(server.batches) == 1


def missing_for(count, suffix, server, monkeypatch):
    """Answer that many requests for paths with this ending with a 404."""
    answer, left = server.batches.answer, iter(range(count))

    async def flaky(request):
        if request.path.endswith(suffix) and next(left, None) is not None:
            return from_error("messages", ErrorReply(404, "Not found."))
        return await answer(request)

    monkeypatch.setattr(server.batches, "answer", flaky)


@pytest.mark.parametrize("fault", [None, Reset(before_headers=True)])
@pytest.mark.parametrize("suffix", ["msgbatch_1", "results"])
async def test_a_passing_404_loses_no_results(server, client, monkeypatch, suffix, fault):
    monkeypatch.setattr("toolwire.operations.jobs.batch.LISTING_SECONDS", 30)
    missing_for(3, suffix, server, monkeypatch)
    server.batches.faults.append(fault)
    job = client.map(server.model("messages"), questions(3), batch=True)
    assert await collect(job) == answers(3)


@pytest.mark.parametrize("suffix", ["msgbatch_1", "msgbatch_1/results"])
async def test_a_batch_that_is_gone_is_asked_again_by_the_next_run(
    server, client, store, monkeypatch, suffix
):
    def job():
        return collect(client.map(server.model("messages"), questions(2), batch=True, store=store))

    monkeypatch.setattr("toolwire.operations.jobs.batched._POLL_SECONDS", (0, 0))
    missing_for(1000, suffix, server, monkeypatch)
    assert [error.code for error in (await job()).values()] == ["batch_expired"] * 2
    assert await job() == answers(2)


async def test_a_result_is_not_charged_again_after_on_charge_ended_the_job(server, store):
    charges = []

    def note(charge):
        charges.append(charge)
        if len(charges) == 1:
            raise RuntimeError("Over budget.")

    async with tw.Client(on_charge=note) as client:
        with pytest.raises(RuntimeError):
            await collect(client.map(server.model(), questions(3), batch=True, store=store))
        job = client.map(server.model(), questions(3), batch=True, store=store)
        assert await collect(job) == answers(3)
    assert len(charges) == 3


async def test_a_second_process_waits_for_a_slow_creation(server, client, store, monkeypatch):
    answer, creating, searches = server.batches.answer, asyncio.Event(), asyncio.Semaphore(0)

    async def slow(request):
        if request.method == "POST" and request.path.endswith("/batches"):
            creating.set()
            for _ in range(10):  # More than one wait for the list takes.
                await searches.acquire()
        elif request.path.endswith("/batches"):
            searches.release()
        return await answer(request)

    def job():
        return collect(client.map(server.model(), questions(3), batch=True, store=store))

    monkeypatch.setattr(server.batches, "answer", slow)
    monkeypatch.setattr("toolwire.operations.jobs.batch.LISTING_SECONDS", 1)
    monkeypatch.setattr("toolwire.operations.jobs.batch.LONG_LISTING_SECONDS", 1)
    first = asyncio.create_task(job())
    await creating.wait()
    assert await asyncio.gather(first, job()) == [answers(3)] * 2
    assert len(server.batches) == 1


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("later", [[], [tw.Message.assistant("Yes?"), "Go on."]])
async def test_a_stored_result_outlives_its_upload(server, client, store, batch, later):
    file = await client.upload(server.model(), tw.File(b"%PDF-1.4"), expires_in=3600)
    expired = attrs.evolve(file, upload=attrs.evolve(file.upload, expires_at=1.0))
    server.default = None
    server.script("Answer 0")
    for reference in (file, expired):
        requests = {0: tw.Request([tw.Message.user(["Question 0", reference]), *later])}
        job = client.map(server.model(), requests, batch=batch, store=store)
        assert await collect(job) == answers(1)


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize(
    "refusal",
    [
        ErrorReply(403, "You may not access the file f, or it may not exist."),
        ErrorReply(400, "Timeout while downloading https://example.com/a.jpg."),
        ErrorReply(400, "The file is not ready.", code="FAILED_PRECONDITION"),
    ],
)
async def test_a_refusal_with_a_cause_outside_the_request_is_asked_again(
    server, client, store, batch, refusal
):
    server.script(refusal)
    for kind in (tw.ProviderError, str):
        got = await collect(client.map(server.model(), questions(1), batch=batch, store=store))
        assert isinstance(got[0], kind)


async def test_a_refused_creation_is_each_keys_outcome_unless_it_would_hit_all(
    server, client, store
):
    server.batches.faults += [ErrorReply(400, "No."), ErrorReply(401)]
    got = await collect(client.map(server.model(), questions(2), batch=True, store=store))
    assert [error.message for error in got.values()] == ["No.", "No."]
    with pytest.raises(tw.AuthenticationError):
        await collect(client.map(server.model(), questions(2), batch=True, store=store))
    assert inputs(server) == []


async def test_two_processes_on_one_store_share_a_batch(server, client, model, store):
    server.batches.polls = None
    orders = questions(3), reversed(questions(3).items())
    jobs = [collect(client.map(model, order, batch=True, store=store)) for order in orders]
    both = asyncio.gather(*jobs)
    await polled(server)
    await asyncio.sleep(0.3)
    [batch] = server.batches.values()
    batch.polls = 0
    assert await both == [answers(3)] * 2
    assert len(server.batches) == 1 and inputs(server) == []


async def test_a_broken_download_is_repeated_and_gives_no_key_twice(server, client, monkeypatch):
    answer, broken = server.files.answer, []

    def flaky(request):
        payload = answer(request)
        if request.path.endswith("/content") and not broken:
            broken.append(payload := attrs.evolve(payload, fault=Reset()))
        return payload

    monkeypatch.setattr(server.files, "answer", flaky)
    assert await collect(client.map(server.model(), questions(200), batch=True)) == answers(200)
    assert broken


async def test_a_number_keeps_its_digits(server, client, store):
    def pay(amount: Decimal) -> str:
        return str(amount)

    tool = tw.Tool.make(pay)
    block = '{"type":"tool_use","id":"t","name":"pay","input":{"amount":0.10000000000000000001}}'
    reply = f'{{"type":"message","content":[{block}],"stop_reason":"tool_use"}}'
    server.default = lambda _: RawReply(reply)
    for _ in range(2):
        job = client.map(
            server.model("messages"), {0: tw.Request("Hi", tools=[tool])}, batch=True, store=store
        )
        [(_, response)] = [pair async for pair in job]
        assert "0.10000000000000000001" in response.tool_calls[0].raw_arguments


async def test_a_provider_without_batches_is_refused_at_once(server, client):
    with pytest.raises(tw.RequestError, match="batch=True needs"):
        client.map(server.model("converse"), {}, batch=True)


async def test_cancelling_does_not_wait_for_a_slow_source(server, client, monkeypatch):
    async def source():
        for pair in questions(2).items():
            yield pair
        assert await server._wait(lambda: any("cancel" in r.path for r in server.requests), 20)

    monkeypatch.setattr(openai, "MAX_REQUESTS", 1)
    server.batches.polls = None
    job = client.map(server.model(), source(), batch=True)
    reading = asyncio.create_task(collect(job))
    await polled(server)
    await job.cancel()
    assert [error.code for error in (await reading).values()] == ["batch_cancelled"] * 2


@pytest.mark.parametrize(("ending", "sent_live"), [("completed", [3]), ("expired", [1, 2, 3])])
async def test_a_live_job_sends_only_what_an_open_batch_does_not_answer(
    server, client, model, store, ending, sent_live
):
    server.batches.polls, server.batches.ending, server.batches.answered = None, ending, 1
    await leave(client.map(model, questions(3), batch=True, store=store), server)
    [batch], charges = server.batches.values(), []
    server.requests.clear()
    async with tw.Client(on_charge=charges.append) as charged:
        job = charged.map(model, questions(4), store=store)
        assert (await anext(job))[0] == 3
        batch.polls = 0
        assert await collect(job) == answers(3)
    assert sorted(asked(r) for r in server.requests if r.method == "POST") == sent_live
    assert len(charges) == 4 and inputs(server) == []


async def test_cancelling_a_live_job_leaves_an_open_batch_to_the_next_run(server, client, store):
    server.batches.polls = None
    await leave(client.map(server.model(), questions(2), batch=True, store=store), server)
    server.requests.clear()
    job = client.map(server.model(), questions(2), store=store)
    reading = asyncio.create_task(collect(job))
    await polled(server)
    await job.cancel()
    assert await reading == {}
    [batch] = server.batches.values()
    batch.polls = 0
    assert await collect(client.map(server.model(), questions(2), store=store)) == answers(2)
    assert not [request for request in server.requests if request.method == "POST"]


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("id_is_known", [False, True])
@pytest.mark.parametrize(
    "other", [{"api_key": "other"}, {"api_key": lambda: "other"}, {"headers": {"X-Project": "p"}}]
)
async def test_another_projects_key_does_not_lose_an_open_batch(
    server, client, store, monkeypatch, batch, id_is_known, other
):
    def job(batch=True, **settings):
        settings = {"api_key": "first", "base_url": server.url} | settings
        model = tw.providers.model("openai:m", **settings)
        return client.map(model, questions(2), batch=batch, store=store)

    monkeypatch.setattr("toolwire.operations.jobs.batched._POLL_SECONDS", (0.001, 0.01))
    server.batches.polls = None
    with monkeypatch.context() as patch:
        patch.setattr(server.batches, "values", list)
        if id_is_known:
            await leave(job(), server)
        else:
            server.batches.faults.append(Reset(before_headers=True))
            await collect(job())
        patch.setattr(server.batches, "get", lambda _: None)
        with pytest.raises(tw.ConfigurationError, match="another key or project"):
            await collect(job(batch, **other))
    [first] = server.batches.values()
    first.polls = 0
    assert await collect(job(api_key="a-new-key-of-the-first-project")) == answers(2)
    assert len(server.batches) == 1
