"""Real documents, and the traffic recorded from their servers."""

import inspect
import json
import re
import sys

import pytest

from tests.codegen.support import SPECS, built, check_with_ruff_and_mypy, parts, run, save
from tests.support.reference import REPO, json_lines, reference
from toolwire.errors import IncompleteStreamError, ProviderError
from toolwire.runtime import Unknown, unstructure

MAY, AUGUST = "openai-2026-05-13.yaml", "openai-2026-08-21.json"
OPERATIONS = {
    AUGUST: 288,
    MAY: 242,
    "openai-2025-04-29.yaml": 148,
    "anthropic-2026-07-28.json": 131,
    "openresponses-2026-01-22.json": 1,
    "other/adyen-transfers-v4.yaml": 12,
    "other/ory-kratos.json": 60,
    "other/petstore.yaml": 19,
    "other/twilio-verify-v2.yaml": 57,
}


def from_the_manual(language):
    name = "generated-clients.md" if language == "py" else "regenerating.md"
    page = (REPO / "docs" / name).read_text(encoding="utf-8")
    return re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]


def spec(name):
    return reference(f"vendor-specs/{name}")


@pytest.mark.parametrize(("name", "count"), OPERATIONS.items())
def test_every_operation_has_a_method(generated, package, name, count):
    manifest = json.loads((generated(spec(name)) / "toolwire-codegen.json").read_text())
    methods = set(manifest["names"]["methods"].values())
    assert len(methods) == count
    assert all(inspect.isfunction(vars(package(spec(name)).Client)[method]) for method in methods)


def test_all_output_passes_ruff_and_mypy_and_so_does_a_users_program(generated, workshop):
    """One run for all, since most of mypy's time goes on what they share."""
    documents = [*map(spec, OPERATIONS), SPECS / "shop.yaml", SPECS / "awkward.yaml"]
    names = [generated(document).name for document in documents]
    for revision in names[:2]:
        text = from_the_manual("py").replace("from openai_api ", f"from {revision} ")
        names.append(save(workshop / f"uses_{revision}.py", text).name)
    check_with_ruff_and_mypy(workshop, *names)


@pytest.mark.parametrize(
    ("protocol", "method"),
    [("openai-responses", "create_response"), ("openai-chat", "create_chat_completion")],
)
async def test_recorded_traffic_is_read_and_encoded_unchanged(package, server, protocol, method):
    recorded = [r for r in json_lines(f"recordings/{protocol}.jsonl") if r["provider"] == "openai"]
    assert sum(exchange["stream"] for exchange in recorded) > 50
    async with package(spec(AUGUST)).Client(server.url, max_retries=0) as client:
        for exchange in recorded:
            status, body = exchange["response"]["status"], exchange["response"]["body"]
            if status != 200:
                server.reply(body, status)
                with pytest.raises(ProviderError) as caught:
                    await getattr(client, method)(body={})
                assert caught.value.message == exchange["expected"]["error"]["message"]
            elif exchange["stream"]:
                server.stream(body)
                events = [event async for event in getattr(client, f"{method}_stream")(body={})]
                lines = [line[5:].strip() for line in body.split("\n") if line.startswith("data:")]
                payloads = [json.loads(line) for line in lines if line != "[DONE]"]
                assert unstructure(events) == payloads, exchange["id"]
                assert not isinstance(events[-1], Unknown)
            else:
                server.reply(body)
                reply = await getattr(client, method)(body={})
                assert unstructure(reply) == json.loads(body), exchange["id"]


async def test_a_stream_without_its_documented_end_is_an_error(package, server):
    async with package(spec(AUGUST)).Client(server.url) as client:
        for stream in (client.create_response_stream, client.create_chat_completion_stream):
            server.stream('data: {"type": "response.output_text.done", "choices": []}\n\n')
            with pytest.raises(IncompleteStreamError):
                [event async for event in stream(body={})]


@pytest.mark.parametrize("revision", [MAY, AUGUST])
async def test_one_program_runs_on_two_revisions(package, server, monkeypatch, revision):
    monkeypatch.setitem(sys.modules, "openai_api", package(spec(revision)))
    server.stream(
        'data: {"type": "response.output_text.delta", "delta": "Hi"}\n\n'
        'data: {"type": "response.completed", "response": {}}\n\n'
    )
    server.reply({"data": [{"embedding": [0.5, 1]}]})
    server.reply({"id": "file-1"})
    program = {}
    exec(from_the_manual("py"), program)
    assert await program["main"](server.url, "dummy") == ("Hi", [0.5, 1], "file-1")
    response, embedding, upload = server.requests
    tool = {
        "type": "function",
        "name": "weather",
        "parameters": {"type": "object"},
        "strict": False,
    }
    sent = {"model": "gpt-5.5", "input": "Hello", "tools": [tool], "stream": True}
    assert (response.target, json.loads(response.body)) == ("/responses", sent)
    assert json.loads(embedding.body) == {"model": "text-embedding-3-small", "input": ["Hi"]}
    assert parts(upload) == [
        ("file", "notes.txt", "text/plain", b"Hi"),
        ("purpose", None, None, b"batch"),
    ]
    assert upload.headers["authorization"] == "Bearer dummy"


def test_the_overlay_in_the_manual_applies(tmp_path):
    fixes = save(tmp_path / "fixes.yaml", from_the_manual("yaml"))
    api = built(tmp_path, spec(AUGUST), "--overlay", fixes, "--operation", "createCompletion")
    returns = api.Client.create_completion_stream.__annotations__["return"]
    assert returns == "EventStream[models.CreateCompletionResponse]"
    assert unstructure(api.models.CreateCompletionRequest(model="m")) == {"model": "m"}


async def test_a_key_goes_where_the_documents_parameters_put_it(package, server):
    async with package(spec("anthropic-2026-07-28.json")).Client(server.url, api_key="k") as client:
        await client.messages_post(body={})
    assert server.last.headers["x-api-key"] == "k"


def test_diff_names_the_real_changes_between_revisions(capsys):
    assert run("diff", spec(MAY), spec(AUGUST), "--json") == 1
    changes = json.loads(capsys.readouterr().out)["changes"]
    found = {(c["subject"], c["kind"], c["direction"], c["breaking"]) for c in changes}
    assert {
        ("MCPToolCall.error", "type-changed", "response", True),
        ("ProjectCreateRequest.geography", "field-removed", "request", True),
        ("CreateResponse.prompt_cache_options", "field-added", "request", False),
        ("POST /responses?beta=true", "operation-added", "operation", False),
    } <= found
    assert sum(change["kind"] == "operation-added" for change in changes) == 288 - 242


@pytest.mark.parametrize("name", [AUGUST, "anthropic-2026-07-28.json", "other/ory-kratos.json"])
def test_a_document_does_not_differ_from_itself(capsys, name):
    assert run("diff", spec(name), spec(name)) == 0
    assert capsys.readouterr().out == "No changes.\n"


def test_our_schemas_have_no_unexplained_conflict(monkeypatch, capsys):
    vendors = reference("vendor-specs")
    monkeypatch.chdir(REPO)
    status = run("drift", vendors)
    unsettled = [line for line in capsys.readouterr().out.splitlines() if line.startswith('  "')]
    assert (status, unsettled) == (0, [])
