"""Choosing an API's tools, and keeping a model within what it was offered."""

import base64
import html
import json
from importlib import import_module
from urllib.parse import quote, quote_plus

import pytest

from tests.codegen.support import built, content, document, obj
from toolwire import ToolCall, dispatch
from toolwire.errors import ToolDefinitionError

TEXT, KEY = {"type": "string"}, "dummy+key/012&3=="


def parameter(name, location="query", schema=TEXT, **more):
    return {"name": name, "in": location, "schema": schema, **more}


def operation(name, tag, *parameters, **more):
    reply = {"200": content({})}
    return {
        "operationId": name,
        "tags": [tag],
        "parameters": parameters,
        "responses": reply,
        **more,
    }


SEARCH = [parameter("filter", schema={"type": "object"}), parameter("tenantId")]
SEARCH += [parameter("q", allowReserved=True)]
SEARCH += [parameter("access_token"), parameter("has_password", schema={"type": "boolean"})]
SEARCH += [parameter("X-Auth", "header", {"enum": ["on", "off"]})]
NOTE = content(obj("tenant_id", tenant_id=TEXT, text=TEXT, price={"type": "number"}))
SPEC = document(
    paths={
        "/notes": {
            "get": operation("search", "notes", *SEARCH),
            "post": operation("add", "notes", requestBody=NOTE),
        },
        "/notes/all": {"delete": operation("clear", "admin")},
        "/notes/{id}:purge": {"delete": operation("purge", "admin")},
        "/notes/{id}": {"delete": operation("remove", "notes"), "get": operation("read", "notes")},
        "/tenants/{tenant_id}": {"get": operation("usage", "admin")},
    },
    components={"securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "k"}}},
)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("limits")


@pytest.fixture(scope="module")
def package(directory):
    return built(directory, SPEC, "--tools")


@pytest.fixture
async def make_tools(package, server):
    async with package.Client(server.url, api_key=KEY, max_retries=0) as api:
        make = import_module(".tools", package.__name__).make_tools
        yield lambda *names, **options: make(api, *names, **options)


async def call(tools, name, **arguments):
    return await dispatch(tools, ToolCall("1", name, arguments))


@pytest.mark.parametrize(
    ("names", "options", "chosen"),
    [
        ([], {"tags": "admin"}, "clear purge usage"),
        ([], {"read_only": True}, "search read usage"),
        ([], {"tags": ["admin"], "read_only": True}, "usage"),
        (["add"], {"tags": ["admin"]}, "add clear purge usage"),
        ([], {"tags": []}, ""),
    ],
)
def test_tools_are_chosen_by_tag_or_read_only(make_tools, names, options, chosen):
    assert [tool.name for tool in make_tools(*names, **options)] == chosen.split()


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ([], {"tags": ["note"]}, "Did you mean notes"),
        (["add"], {"read_only": True}, "'add' is not read-only"),
        ([], {"bind": {"tenent": "a"}}, "No operation has an argument 'tenent'"),
        ([], {"bind": {"tenant_id": None}}, "'tenant_id' is None"),
    ],
)
def test_a_restraint_that_would_have_no_effect_is_an_error(make_tools, names, options, message):
    with pytest.raises(ToolDefinitionError, match=message):
        make_tools(*names, **options)


async def test_a_bound_argument_is_hidden_and_always_sent(make_tools, server):
    tools = make_tools(bind={"tenant_id": "ours"})
    assert "tenant" not in json.dumps([tool.schema for tool in tools])
    await call(tools, "usage")
    await call(tools, "search", filter={"colour": "red"})
    await call(tools, "add", body={"text": "a"})
    usage, search, add = server.requests
    assert usage.target.startswith("/tenants/ours?")
    assert search.target.startswith("/notes?colour=red&tenantId=ours&")
    assert json.loads(add.body) == {"text": "a", "tenant_id": "ours"}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("search", {"tenant_id": "theirs"}),
        ("search", {"q": "a;tenantId=theirs"}),
        *(("search", {"filter": {key: "x"}}) for key in ("tenantId", "TENANT_ID", "tenantId[]")),
        *(("search", {"filter": {key: "x"}}) for key in ("k", "access_token", "_method", "region")),
        *(("add", {"body": {key: "x"}}) for key in ("tenant_id", "tenantId", "k", "_method")),
        *(("remove", {"id": value}) for value in ("all", "ALL", "%61ll", "all;x", "all.json")),
        *(("remove", {"id": value}) for value in ("7:purge", "all ", " ", "..;")),
    ],
    ids=str,
)
async def test_what_was_withheld_is_out_of_reach(make_tools, server, name, arguments):
    options = {"bind": {"tenant_id": "ours"}, "call_options": {"extra_query": {"region": "eu"}}}
    assert (await call(make_tools(name, **options), name, **arguments)).is_error
    assert not server.requests


async def test_an_ordinary_value_is_not_mistaken_for_a_route(make_tools):
    assert not (await call(make_tools(), "remove", id="allotment")).is_error
    assert not (await call(make_tools(), "read", id="all")).is_error


def test_only_what_can_hold_a_secret_is_withheld_with_a_note(make_tools, directory):
    [search] = make_tools("search")
    assert list(search.schema["properties"]) == [
        "filter",
        "tenant_id",
        "q",
        "has_password",
        "x_auth",
    ]
    notes = json.loads((directory / "api/toolwire-codegen.json").read_text())["notes"]
    reason = "withheld from the tool: `access_token` may hold a secret"
    assert notes == [{"pointer": "#/paths/~1notes/get", "reason": reason}]


ENCODINGS = {
    "a URL in base64": lambda key: base64.b64encode(quote(key, safe="").encode()).decode(),
    "all entities": lambda key: "".join(f"&#{ord(c)};" for c in key),
    "named entities": lambda key: key.replace("+", "&plus;").replace("/", "&sol;"),
    "JavaScript": lambda key: key.replace("+", r"\x2B"),
    "percent": lambda key: quote(key, safe=""),
    "partly": quote,
    "lower case": lambda key: quote(key, safe="").lower(),
    "twice": lambda key: quote(quote_plus(key), safe=""),
    "html": html.escape,
    "nested json": lambda key: key.replace("/", "\\/").replace("&", "\\u0026"),
    "every byte": lambda key: "".join(f"%{byte:02X}" for byte in key.encode()),
    "hex": lambda key: key.encode().hex(),
    "base64": lambda key: base64.b64encode(key.encode()).decode(),
    "inside base64": lambda key: base64.urlsafe_b64encode(f"k={key}&page=2".encode()).decode(),
}


@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize("encoding", ENCODINGS)
async def test_a_key_is_hidden_in_any_encoding(make_tools, server, encoding, status):
    echoed = ENCODINGS[encoding](KEY)
    server.reply({"message": "See", "next": echoed}, status)
    text = (await call(make_tools(), "read", id="1")).text
    assert "[redacted]" in text and echoed[4:12] not in text


async def test_a_models_number_keeps_its_digits(make_tools, server):
    text = '{"body":{"tenant_id":"a","price":7.000000000000000000001}}'
    await dispatch(make_tools(), ToolCall("1", "add", json.loads(text), text))
    assert server.last.body == b'{"tenant_id":"a","price":7.000000000000000000001}'


@pytest.mark.parametrize("limit", [1, 40, 300, 2000])
@pytest.mark.parametrize(
    "reply",
    [
        [{"id": n} for n in range(999)],
        '"\n' * 5000,
        {str(n): "x" * 99 for n in range(999)},
        10**3000,
    ],
    ids=["list", "text", "object", "number"],
)
async def test_a_long_result_is_cut_as_valid_json(make_tools, server, reply, limit):
    server.reply(json.dumps(reply))
    text = (await call(make_tools(max_result_chars=limit), "read", id="1")).text
    assert "Ask for less" in json.loads(text)["cut"]
    assert len(text) <= max(limit, 120)


async def test_a_cut_page_keeps_whole_items_and_its_cursor(make_tools, server):
    items = [{"id": number, "text": "x" * 30} for number in range(99)]
    server.reply({"items": items, "next_cursor": "abc"})
    page = json.loads((await call(make_tools(max_result_chars=500), "read", id="1")).text)["result"]
    assert page == {"items": items[:8], "next_cursor": "abc"}


async def test_a_bound_name_cannot_be_set_in_another_place(tmp_path, server):
    form = {"schema": obj(tenant=TEXT, more={"type": "object"})}
    form["encoding"] = {"more": {"style": "form", "explode": True}}
    body = {"content": {"application/x-www-form-urlencoded": form}}
    add = operation("add", "notes", parameter("tenant", "header"), requestBody=body)
    package = built(tmp_path, document(paths={"/{tenant}": {"post": add}}), "--tools")
    async with package.Client(server.url) as api:
        tools = import_module(".tools", package.__name__).make_tools(api, bind={"tenant": "ours"})
        assert "is fixed" in (await call(tools, "add", tenant_header="theirs")).text
        assert "cannot have" in (await call(tools, "add", body={"more": {"tenant": "x"}})).text
        await call(tools, "add", body={"more": {"a": "b"}})
    assert [(one.target, one.body) for one in server.requests] == [("/ours", b"a=b&tenant=ours")]
    assert server.last.headers["tenant"] == "ours"


async def test_a_bound_name_reaches_nested_fields(tmp_path, server):
    note = {"$ref": "#/components/schemas/Note"}
    schemas = {"Note": obj("tenant", tenant=TEXT, replies={"type": "array", "items": note})}
    where = parameter("filter", schema=obj(tenant=TEXT, tag=TEXT), style="deepObject")
    body = content(obj(note=note, more={"type": "object"}))
    add = operation("add", "notes", where, parameter("page[tenant]"), requestBody=body)
    package = built(tmp_path, document(schemas, {"/notes": {"post": add}}), "--tools")
    async with package.Client(server.url) as api:
        tools = import_module(".tools", package.__name__).make_tools(api, bind={"tenant": "ours"})
        assert '"tenant"' not in json.dumps(tools[0].schema)
        for theirs in (
            {"filter": {"tenant": "x"}},
            {"page_tenant": "x"},
            {"body": {"note": {"replies": [{"tenant": "x"}]}}},
            {"body": {"more": {"a": [{"note.Tenant": "x"}]}}},
        ):
            assert (await call(tools, "add", **theirs)).is_error
        await call(tools, "add", body={"note": {"replies": [{}]}})
    [sent] = server.requests
    assert sent.target == "/notes?filter%5Btenant%5D=ours&page%5Btenant%5D=ours"
    assert json.loads(sent.body) == {"note": {"replies": [{"tenant": "ours"}], "tenant": "ours"}}


@pytest.mark.parametrize("required", [False, True])
async def test_a_model_cannot_replace_what_the_client_sets(tmp_path, server, required):
    places = {"X-Org": "header", "team": "cookie", "version": "query"}
    listed = [parameter(name, place, required=required) for name, place in places.items()]
    spec = document(paths={"/notes": {"get": operation("read", "notes", *listed)}})
    package, headers = built(tmp_path, spec, "--tools"), {"X-Org": "ours", "Cookie": "team=ours"}
    theirs = dict.fromkeys(["x_org", "team", "version"], "theirs")
    async with package.Client(f"{server.url}?version=ours", headers=headers) as api:
        tools = import_module(".tools", package.__name__).make_tools(api)
        for name in () if required else theirs:
            assert "is fixed" in (await call(tools, "read", **{name: "theirs"})).text
        await call(tools, "read", **(theirs if required else {}))
    [sent] = server.requests
    assert sent.target == "/notes?version=ours"
    assert {name: sent.headers[name] for name in headers} == headers


async def test_a_json_patch_cannot_reach_a_bound_field(tmp_path, server):
    steps = content({"type": "array", "items": {"type": "object"}}, "application/json-patch+json")
    edit = operation("edit", "notes", parameter("tenant"), requestBody=steps)
    package = built(tmp_path, document(paths={"/note": {"patch": edit}}), "--tools")
    async with package.Client(server.url) as api:
        tools = import_module(".tools", package.__name__).make_tools(api, bind={"tenant": "ours"})
        for step in (
            {"op": "replace", "path": "/tenant", "value": "theirs"},
            {"op": "move", "from": "/owner/tenant", "path": "/text"},
        ):
            assert (await call(tools, "edit", body=[step])).is_error
        await call(tools, "edit", body=[{"op": "remove", "path": "/text"}])
    assert len(server.requests) == 1
