import json
import pickle

import pytest

from tests.protocols.responses.sample import model_for
from tests.support.recordings import replay
from toolwire import (
    AuthenticationError,
    Client,
    ContentPolicyError,
    ContextOverflowError,
    Message,
    OutputMismatchError,
    ProviderError,
    QuotaError,
    RateLimitError,
    Request,
    SchemaRefusedError,
    ServerError,
    Tool,
    ToolwireError,
)
from toolwire.testing import Call, EarlyEnd, ErrorReply, RawReply, Reply, Stall


def error(message="No.", **fields):
    return {"error": {"message": message, **fields}}


SECRET = {"x-api-key": "dummy-secret"}
DAILY = [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}]
CASES = [
    (401, error(), AuthenticationError),
    (403, {"Message": "No."}, AuthenticationError),
    (400, error(details=[{"reason": "API_KEY_INVALID"}]), AuthenticationError),
    (400, {"error": "Incorrect API key provided"}, AuthenticationError),
    (429, error(), RateLimitError),
    (429, error(code="token_quota_exceeded"), RateLimitError),
    (429, {"message": "Too many tokens; the input is too long for now."}, RateLimitError),
    (429, error("You exceeded your current quota", status="RESOURCE_EXHAUSTED"), RateLimitError),
    (429, error(status="RESOURCE_EXHAUSTED", details=DAILY), QuotaError),
    (429, error(type="insufficient_quota"), QuotaError),
    (402, error(), QuotaError),
    (400, error(type="billing_error"), QuotaError),
    (400, error(code="context_length_exceeded"), ContextOverflowError),
    (400, error(code=400, type="exceed_context_size_error"), ContextOverflowError),
    (400, error("prompt is too long: 9 tokens > 8 maximum"), ContextOverflowError),
    (400, [error("The input token count (9) exceeds the maximum (8).")], ContextOverflowError),
    (413, None, ContextOverflowError),
    (400, error(code="content_filter"), ContentPolicyError),
    (400, error(code="invalid_function_parameters"), SchemaRefusedError),
    (400, error("tools.0.custom.input_schema: bad"), SchemaRefusedError),
    (500, None, ServerError),
    (529, error(type="overloaded_error"), ServerError),
    (200, error(type="overloaded_error"), ServerError),
    (200, error(code=429), RateLimitError),
    (200, error(code=502), ServerError),
    (200, error(code="503"), ServerError),
    (200, error(type="timeout_error"), ServerError),
    (429, error(type="rate_limit_error", error_code="enforced_spend_limit_reached"), QuotaError),
    (429, error(details={"error_code": "contract_spend_limit_reached"}), QuotaError),
    (429, error(error_code="schema_compilation_rate_limit_exceeded"), RateLimitError),
    (400, error(type="invalid_request_prompt_too_long", code="3059"), ContextOverflowError),
    (400, error(code="bio_policy"), ContentPolicyError),
    (200, error(code="misalignment_policy_violation"), ContentPolicyError),
    (400, error(code="data_inspection_failed"), ContentPolicyError),
    (400, error(code="invalid_value"), ProviderError),
    (404, {"detail": [{"loc": ["body"], "msg": "missing"}]}, ProviderError),
    (400, {"errors": [{"message": "No.", "code": 7}]}, ProviderError),
    (400, {"error": [], "errors": [None]}, ProviderError),
]


@pytest.fixture
def fail(server):
    async def fail(*script, request="Hi", **settings):
        server.script(*script)
        async with Client(max_retries=0, **settings) as client:
            with pytest.raises(ToolwireError) as caught:
                await client.run(server.model(), request).result()
        return caught.value

    return fail


@pytest.mark.parametrize(("status", "body", "kind"), CASES)
async def test_errors_are_classed_by_what_to_do_next(fail, status, body, kind):
    raised = await fail(RawReply(json.dumps(body) if body else b"", status))
    assert (type(raised), raised.status, raised.body or None) == (kind, status, body)
    assert raised.message


async def test_an_error_has_the_provider_s_details(fail):
    headers = {"x-request-id": "req_1", "retry-after-ms": "1500"}
    raised = await fail(ErrorReply(429, "Slow down.", code="busy", param="model", headers=headers))
    assert str(raised) == "HTTP 429 busy: Slow down. (request req_1)"
    assert (raised.param, raised.retry_after) == ("model", 1.5)


@pytest.mark.parametrize(
    ("delay", "headers", "expected"),
    [
        ("48s", {}, 48),
        ("0.25s", {}, 0.25),
        ("48s", {"retry-after": "0"}, 0),
        *[(junk, {}, None) for junk in ("-1s", "nans", "48", None, {"seconds": 1})],
    ],
)
async def test_google_gives_its_wait_in_the_body(fail, delay, headers, expected):
    details = [{"reason": "BUSY"}, {"retryDelay": delay}]
    body = json.dumps({"error": {"code": 429, "message": "Wait.", "details": details}})
    assert (await fail(RawReply(body, 429, headers=headers))).retry_after == expected


@pytest.mark.parametrize(
    ("status", "raw", "kind"),
    [
        (400, json.dumps(error("The prompt is too long.")), ContextOverflowError),
        (502, error("The prompt is too long."), ContextOverflowError),
        (400, "The prompt is too long.", ContextOverflowError),
        (429, "The prompt is too long.", RateLimitError),
        (429, json.dumps(error("The prompt was costly.", code="insufficient_quota")), QuotaError),
        (400, json.dumps(error("The prompt must wait.", type="overloaded_error")), ServerError),
        (502, "The prompt was lost.", ServerError),
        (400, "The prompt is odd \ud83d.", ProviderError),
    ],
)
@pytest.mark.parametrize("in_stream", [False, True])
async def test_a_gateway_s_error_is_that_of_its_cause(fail, status, raw, kind, in_stream):
    body = error("Provider returned error", code=status, metadata={"raw": raw})
    raised = await fail(RawReply(json.dumps(body), 200 if in_stream else status))
    assert (type(raised), raised.body) == (kind, body)
    assert raised.message == "Provider returned error"
    assert "Provider returned error: The prompt" in str(raised)


async def test_a_key_that_a_gateway_s_cause_echoes_is_removed(server, client):
    server.script(RawReply(json.dumps(error(metadata={"raw": "Bad key dummy-secret."})), 400))
    with pytest.raises(ProviderError, match=r"Bad key \[redacted\]"):
        await client.generate(model_for(server.url), Request("Hi", extra_headers=SECRET))


@pytest.mark.parametrize("status", [200, 400])
async def test_a_call_that_the_model_got_wrong_is_tried_again(client, server, fail, status):
    body = error("`context window` did not match schema", code="tool_use_failed")
    assert type(await fail(RawReply(json.dumps(body), status))) is ProviderError
    server.script(RawReply(json.dumps(body), status), "Better.")
    assert (await client.generate(server.model(), "Hi")).text == "Better."


async def test_an_error_flag_does_not_hide_the_message(fail):
    raised = await fail(RawReply('{"error": true, "message": "No such model."}', 400))
    assert raised.message == "No such model."


async def test_amazon_s_error_type_is_its_code(fail):
    headers = {"x-amzn-errortype": "ServiceQuotaExceededException:urn"}
    raised = await fail(RawReply('{"message": "No."}', 400, headers))
    assert (type(raised), raised.code) == (QuotaError, "ServiceQuotaExceededException")


async def test_an_error_whose_body_stalls_is_still_that_error(fail):
    raised = await fail(ErrorReply(401, fault=Stall()), idle_timeout=0.2)
    assert isinstance(raised, AuthenticationError)


async def test_a_refused_schema_names_the_tool_and_the_ways_out(fail):
    loose = {"type": "object", "properties": {"page": {"type": "integer"}}}
    tools = [Tool.from_schema("fine", loose), Tool.from_schema("search", loose, strict=True)]
    raised = await fail("Hi", request=Request("Hi", tools=tools))
    assert (type(raised), raised.tool) == (SchemaRefusedError, "search")
    assert all(word in str(raised) for word in ("page", "strict=False", "auto_strict"))


async def test_recorded_errors_are_classed_by_their_cause():
    kinds = {}
    for name in ("openai-responses", "openai-chat", "anthropic-messages", "gemini"):
        for recording, raised in await replay(name, model_for, errors_only=True):
            kinds.setdefault(type(raised), []).append(recording["expected"]["error"])
    assert {kind: len(errors) for kind, errors in kinds.items()} == {
        AuthenticationError: 14,
        ContextOverflowError: 5,
        RateLimitError: 5,
        QuotaError: 1,
        ProviderError: 32,
    }


@Tool.make
def ping() -> str:
    return "pong"


@pytest.mark.parametrize(
    "last", [ErrorReply(429, code="busy"), Reply("one two", fault=EarlyEnd()), "not JSON"]
)
async def test_errors_cross_processes_with_all_that_they_hold(fail, last):
    request = Request("Hi", tools=[ping], output=list[int])
    raised = await fail(Reply(calls=[Call("ping")]), last, request=request)
    copy = pickle.loads(pickle.dumps(raised))
    assert (type(copy), str(copy), vars(copy)) == (type(raised), str(raised), vars(raised))
    assert copy.run.messages[2] == Message.tool(copy.run.messages[1].tool_calls[0], "pong")
    assert isinstance(copy, OutputMismatchError) == (last == "not JSON")
    assert pickle.loads(pickle.dumps(request)) == request
