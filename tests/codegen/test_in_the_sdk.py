"""Generated models as a tool's types, as output, as options, and for raw events."""

import json
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest

from tests.codegen.support import built, check_with_ruff_and_mypy, document, obj, ref
from tests.support.manual import run_page
from tests.support.reference import reference
from toolwire import Client, RawEvent, Request, Tool, ToolCall, dispatch, strict
from toolwire.errors import DecodeError
from toolwire.runtime import UNSET, Unknown, structure, unstructure
from toolwire.testing import ScriptedServer

TEXT = {"type": "string"}


def formatted(name):
    return TEXT | {"format": name}


SCHEMAS = {
    "Cat": obj("kind", kind={"const": "cat"}, kittens={"items": ref("Cat")}),
    "Dog": obj("kind", kind={"const": "dog"}),
    "Pet": {"oneOf": [ref("Cat"), ref("Dog")]},
    "User": obj(
        "firstName",
        firstName=TEXT | {"description": "As in the passport."},
        nickname=TEXT,
        note=TEXT | {"nullable": True},
        pet=ref("Pet"),
        spare=ref("Dog"),
        password=formatted("password"),
        pins={"items": TEXT | {"writeOnly": True}},
    ),
    "Bill": obj(
        date=formatted("date"),
        due=formatted("date"),
        sentAt=formatted("date-time"),
        id=ref("UUID"),
        total=formatted("decimal"),
    ),
    "UUID": formatted("uuid"),
    "Newer": obj(quokkaMode=TEXT),
    "Delta": obj("type", type={"const": "response.output_text.delta"}, delta=TEXT),
    "Event": {"oneOf": [ref("Delta")]},
}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("sdk")


@pytest.fixture(scope="module")
def models(directory):
    return built(directory, document(SCHEMAS), "--no-client", "--rich-formats").models


@pytest.fixture
def echo(models):
    @Tool.make(strict=True)
    def echo(user: models.User) -> models.User:
        assert type(user) is models.User
        return user

    return echo


@pytest.mark.parametrize(
    "given",
    [
        {"firstName": "Ann"},
        {"firstName": "Ann", "note": None, "pet": {"kind": "dog"}, "spare": {"kind": "dog"}},
        {"firstName": "Ann", "pet": {"kind": "cat", "kittens": [{"kind": "cat"}]}},
    ],
)
async def test_a_model_is_a_tools_parameter_and_result(echo, given):
    result = await dispatch([echo], ToolCall("1", "echo", {"user": given}))
    assert json.loads(result.text) == given


@pytest.mark.parametrize(
    ("given", "problem"),
    [({}, '"firstName" is missing'), ({"firstName": "A", "pet": {"kind": "eel"}}, "/user/pet")],
)
async def test_arguments_that_do_not_fit_go_back_to_the_model(echo, given, problem):
    result = await dispatch([echo], ToolCall("1", "echo", {"user": given}))
    assert result.is_error
    assert problem in result.text


async def test_the_schema_has_the_documents_keys_and_descriptions(echo):
    user = echo.schema["properties"]["user"]
    assert list(user["properties"]) == list(SCHEMAS["User"]["properties"])
    assert user["properties"]["firstName"] == SCHEMAS["User"]["properties"]["firstName"]
    assert user["required"] == ["firstName"]
    async with ScriptedServer() as server, Client() as sdk:
        [sent] = sdk.prepare(server.model(), Request("Hi", tools=[echo])).body["tools"]
    assert not strict.check(sent["parameters"], "openai")


async def test_a_model_is_structured_output(models):
    answer = dict.fromkeys(SCHEMAS["User"]["properties"]) | {"firstName": "Ann"}
    async with ScriptedServer(json.dumps(answer)) as server, Client() as sdk:
        response = await sdk.generate(server.model(), Request("Who?", output=models.User))
    assert response.output == models.User(first_name="Ann", note=None)
    assert response.output.nickname is UNSET


async def test_a_vendors_new_field_and_events_are_typed(models):
    request = Request("Hi", options=models.Newer(quokka_mode="on"))
    async with ScriptedServer("Hello") as server, Client() as sdk:
        async with sdk.stream(server.model(), request, raw=True) as stream:
            events = [e.read_as(models.Event) async for e in stream if isinstance(e, RawEvent)]
    assert server.requests[0].json["quokkaMode"] == "on"
    assert [event.delta for event in events if isinstance(event, models.Delta)] == ["Hello"]
    assert (type(events[0]), events[0].data["type"]) == (Unknown, "response.created")


def test_passwords_and_write_only_values_stay_out_of_reprs(models):
    user = models.User(first_name="Ann", password="hunter2", pins=["1234"])
    assert repr(user) == "User(first_name='Ann', password=<hidden>, pins=<hidden>)"
    assert unstructure(user) == {"firstName": "Ann", "password": "hunter2", "pins": ["1234"]}


def test_rich_formats_are_python_values_even_in_a_field_named_after_one(models, directory):
    data = {"date": "2030-01-31", "due": "2030-02-01", "sentAt": "2030-01-31T09:30:00+00:00"}
    data |= {"id": str(UUID(int=7)), "total": "1.10"}
    bill = structure(data, models.Bill)
    assert (bill.date, bill.sent_at) == (date(2030, 1, 31), datetime(2030, 1, 31, 9, 30, 0, 0, UTC))
    assert (bill.id, bill.total, unstructure(bill)) == (UUID(int=7), Decimal("1.10"), data)
    with pytest.raises(DecodeError, match=r"\$\.due: .*ISO 8601 date"):
        structure({"due": "soon"}, models.Bill)
    check_with_ruff_and_mypy(directory, "api")


async def test_the_program_in_the_manual_runs_on_openais_document(tmp_path, monkeypatch, capsys):
    spec = reference("vendor-specs/openai-2026-08-21.json")
    package = built(tmp_path, spec, "--operation", "createResponse", "--no-client")
    monkeypatch.setitem(sys.modules, "openai_api", package)
    async with ScriptedServer("Hello there") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "dummy")
        await run_page("docs/vendor-types.md", "py")
    assert capsys.readouterr().out.endswith("Hello there")
    assert server.requests[0].json["safety_identifier"] == "user-1"
