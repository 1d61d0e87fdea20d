"""`--tools`: what a model is shown of an API, and what its calls can and cannot do."""

import json
import sys
from importlib import import_module

import pytest

from tests.codegen.manual import program_in
from tests.codegen.support import built, content, document, obj, ref, run
from tests.support.reference import reference
from toolwire import Client, Request, ToolCall, dispatch, providers, strict
from toolwire.errors import AuthenticationError, ToolDefinitionError
from toolwire.policy import auto_strict
from toolwire.testing import Call, Reply, ScriptedServer

TEXT = {"type": "string"}
KEY = "dummy-key-1234"


def parameter(name, location, **schema):
    return {"name": name, "in": location, "schema": TEXT | schema}


def operation(name, *parameters, reply=None, **more):
    responses = {"200": reply or content(ref("Note"))}
    return {"operationId": name, "parameters": parameters, "responses": responses, **more}


HIDDEN = [parameter(name, "header") for name in ("X-Key", "Authorization", "Host")]
SPEC = document(
    {"Note": obj("id", "text", id=TEXT | {"readOnly": True}, text=TEXT | {"maxLength": 9})},
    {
        "/notes": {"post": operation("addNote", requestBody=content(ref("Note")))},
        "/notes/{noteId}": {
            "get": operation("getNote", parameter("noteId", "path"), *HIDDEN, summary="Read one.")
        },
        "/notes/{noteId}/pdf": {"get": operation("pdf", reply=content({}, "application/pdf"))},
    },
    components={"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}},
    security=[{"key": []}],
)


def tools_of(package):
    return import_module(f"{package.__name__}.tools")


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    return built(tmp_path_factory.mktemp("notes"), SPEC, "--tools")


@pytest.fixture
async def make_tools(notes, server):
    async with notes.Client(server.url, api_key=KEY, max_retries=0) as api:
        yield lambda *names, **options: tools_of(notes).make_tools(api, *names, **options)


async def read(tools, note_id="1", **more):
    return await dispatch(tools, ToolCall("1", "get_note", {"note_id": note_id, **more}))


def test_a_tool_shows_no_credential_and_no_read_only_field(make_tools):
    add, get = make_tools()
    assert (get.description, get.schema["properties"]) == ("Read one.", {"note_id": TEXT})
    body = add.schema["properties"]["body"]
    assert (body["properties"], body["required"]) == ({"text": TEXT | {"maxLength": 9}}, ["text"])
    marks = [(tool.annotations["readOnlyHint"], tool.idempotent) for tool in (add, get)]
    assert marks == [(False, False), (True, True)]


def test_tools_can_be_chosen_deferred_and_put_in_a_namespace(make_tools):
    [tool] = make_tools("get_note", defer=True, namespace="notes")
    assert (tool.name, tool.defer, tool.namespace) == ("get_note", True, "notes")
    with pytest.raises(ToolDefinitionError, match="Did you mean get_note"):
        make_tools("get_notes")
    with pytest.raises(ToolDefinitionError, match="its reply is binary"):
        make_tools("pdf")


async def test_a_call_has_the_clients_key_and_its_result_does_not(make_tools, server):
    server.reply({"id": "1", "text": f"seen {KEY}"})
    result = await read(make_tools(), "a b?c#d")
    assert (server.last.target, server.last.headers["x-key"]) == ("/notes/a%20b%3Fc%23d", KEY)
    assert json.loads(result.text)["id"] == "1"
    assert KEY not in result.text


@pytest.mark.parametrize("login", [{"username": "ada", "password": KEY}, {"username": KEY}])
@pytest.mark.parametrize("status", [200, 403])
async def test_an_echoed_password_is_hidden(tmp_path, server, login, status):
    schemes = {"securitySchemes": {"basic": {"type": "http", "scheme": "basic"}}}
    package = built(tmp_path, document(paths={"/": {"get": {}}}, components=schemes), "--tools")
    server.reply({"message": f"seen {KEY}"}, status)
    async with package.Client(server.url, **login) as api:
        result = await dispatch(tools_of(package).make_tools(api), ToolCall("1", "get", {}))
    assert "seen [redacted]" in result.text and KEY not in result.text


async def test_a_whole_number_is_sent_as_an_integer(tmp_path, server):
    ids = parameter("ids", "query", type="array", items={"type": "integer"})
    body = content(obj(count={"type": "integer"}, size={"type": "number"}))
    spec = document(paths={"/": {"post": {"parameters": [ids], "requestBody": body}}})
    package = built(tmp_path, spec, "--tools")
    arguments = {"ids": [7.0], "body": {"count": 2.0, "size": 2.5}}
    async with package.Client(server.url) as api:
        await dispatch(tools_of(package).make_tools(api), ToolCall("1", "post", arguments))
    assert (server.last.target, server.last.body) == ("/?ids=7", b'{"count":2,"size":2.5}')


async def test_an_error_is_a_result_except_for_a_401(make_tools, server):
    server.reply({"message": "Not yours"}, 403)
    result = await read(make_tools())
    assert (result.is_error, "HTTP 403: Not yours" in result.text) == (True, True)
    server.reply({"message": "Who are you?"}, 401)
    with pytest.raises(AuthenticationError):
        await read(make_tools())


async def test_a_long_result_is_cut_with_a_note(make_tools, server):
    server.reply("x" * 111, content_type="text/plain")
    kept, note = (await read(make_tools(max_result_chars=12))).text.split("\n")
    assert (kept, "first 12 of 111 characters" in note) == ("x" * 12, True)


@pytest.mark.parametrize("note_id", ["..", ".", "../admin", "%2e%2e", "1/pdf", "1\\pdf", ""])
async def test_an_argument_stays_in_its_path_segment(make_tools, server, note_id):
    assert (await read(make_tools(), note_id)).is_error
    assert not server.requests


@pytest.mark.parametrize("name", ["host", "x_key", "extra_headers", "base_url"])
async def test_a_model_cannot_set_what_it_was_not_shown(make_tools, server, name):
    assert (await read(make_tools(), **{name: "127.0.0.1"})).is_error
    assert not server.requests


async def test_real_operations_are_valid_strict_tools(tmp_path):
    model, valid, total = providers.OpenAI(api_key="dummy").model("gpt-5.5"), 0, 0
    for name in (
        "adyen-transfers-v4.yaml",
        "ory-kratos.json",
        "twilio-verify-v2.yaml",
        "petstore.yaml",
    ):
        package = built(tmp_path / name, reference(f"vendor-specs/other/{name}"), "--tools")
        tools = tools_of(package)
        total += len(tools.OPERATIONS) + len(tools.LEFT_OUT)
        async with package.Client("http://127.0.0.1") as api, Client(policy=auto_strict) as sdk:
            for tool in tools.make_tools(api):
                [sent] = sdk.prepare(model, Request("Hi", tools=[tool])).body["tools"]
                valid += sent["strict"] and not strict.check(sent["parameters"], "openai")
    assert total == 148
    assert valid >= 0.95 * total


async def test_the_program_in_the_manual_reads_and_does_not_write(notes, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "notes_api", notes)
    monkeypatch.setitem(sys.modules, "notes_api.tools", tools_of(notes))
    server.reply({"id": "1", "text": "Milk"})
    calls = [Call("get_note", {"note_id": "1"}), Call("add_note", {"body": {"text": "Tea"}})]
    async with ScriptedServer(Reply(calls=calls), "Milk.") as llm:
        result = await program_in("api-tools.md")["ask"](llm.model(), "?", server.url, KEY)
    got, declined = (one.text for one in result.steps[0].results)
    assert (json.loads(got)["text"], "You may only read." in declined) == ("Milk", True)
    assert [request.method for request in server.requests] == ["GET"]


def test_tools_are_up_to_date_after_a_regeneration_that_adds_a_route(tmp_path):
    reading = {"get": {"responses": {"200": content({})}}}
    for ends in (["{id}", "newest"], ["{id}", "all", "newest"]):
        built(tmp_path, document(paths={f"/notes/{end}": reading for end in ends}), "--tools")
    assert run("generate", tmp_path / "spec.yaml", "--out", tmp_path / "api", "--check") == 0
