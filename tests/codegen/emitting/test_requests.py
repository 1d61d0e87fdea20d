"""A request means what its caller meant, or is not sent."""

import copy
import json
import tempfile
from datetime import UTC, datetime
from decimal import Decimal
from urllib.parse import quote

import pytest

from tests.codegen.support import built, content, document, obj, parts, ref, serving
from toolwire import errors
from toolwire.runtime import UNSET, File, OAuth2

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
WORDS, TIME = {"type": "array", "items": TEXT}, TEXT | {"format": "date-time"}
LONG = "1234.123456789012345678"


def parameter(name, schema, location="query", **more):
    return {"name": name, "in": location, "schema": schema, **more}


def spec(price=NUMBER):
    account = {"requestBody": content(ref("Account")) | {"required": True}}
    account["responses"] = {"200": content(ref("Account"))}
    styles = {"deep": {"style": "deepObject"}, "flat": {"explode": True}}
    styles["pipes"] = {"style": "pipeDelimited"}
    form = obj(file=TEXT | {"format": "binary"}, deep={}, flat={}, pipes=WORDS, tags=WORDS)
    operations = {
        "purge": {
            "parameters": [
                parameter("ids", WORDS),
                parameter("joined", WORDS, explode=False),
                parameter("where", {"type": "object"}, style="deepObject"),
                parameter("since", TIME),
            ]
        },
        "owned": {
            "parameters": [
                parameter("owner", TEXT, required=True),
                parameter("X-Team", TEXT, "header", required=True),
            ]
        },
        "save": account,
        "upload": {
            "requestBody": {
                "content": {"multipart/form-data": {"schema": form, "encoding": styles}}
            }
        },
    }
    paths = {f"/{name}": {"post": one | {"operationId": name}} for name, one in operations.items()}
    schemas = {"Account": obj(price=price, prices={"items": NUMBER}, free={}, opened=TIME)}
    return document(schemas, paths, servers=[{"url": "/v2"}])


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return built(tmp_path_factory.mktemp("requests"), spec(), "--rich-formats")


@pytest.fixture
async def client(package, server):
    async with package.Client(server.url) as client:
        yield client


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("purge", {"ids": []}, "'ids' is empty"),
        ("purge", {"joined": ()}, "'joined' is empty"),
        ("purge", {"ids": [None]}, "'ids' is empty"),
        ("purge", {"where": {"state": "old", "ids": []}}, "'where' is empty"),
        ("purge", {"where": {"any": [{"ids": []}]}}, "'where' is empty"),
        ("purge", {"extra_query": {"other": []}}, "'other' is empty"),
        ("upload", {"body": {"tags": []}}, "'tags' is an empty list"),
        ("owned", {"owner": UNSET, "x_team": "a"}, "'owner' is required"),
        ("owned", {"owner": "a", "x_team": None}, "'X-Team' is required"),
        ("save", {"body": UNSET}, "`body` is required"),
        ("purge", {"since": datetime(2026, 1, 1)}, "needs a time zone"),
        ("save", {"body": {"opened": datetime(2026, 1, 1)}}, "needs a time zone"),
    ],
)
async def test_what_the_server_would_misread_is_refused(client, server, method, arguments, message):
    with pytest.raises(errors.RequestError, match=message):
        await getattr(client, method)(**arguments)
    assert not server.requests


async def test_a_required_parameter_may_be_set_in_another_way(package, server):
    async with package.Client(server.url, headers={"x-team": "t"}) as client:
        await client.owned(owner=None, x_team=None, extra_query={"owner": "o"})
    assert (server.last.target, server.last.headers["x-team"]) == ("/owned?owner=o", "t")


async def test_no_body_has_no_content_type_and_a_time_has_its_offset(client, server):
    await client.purge(since=datetime(2026, 1, 1, tzinfo=UTC))
    assert server.last.target == "/purge?since=2026-01-01T00%3A00%3A00%2B00%3A00"
    assert "content-type" not in server.last.headers


async def test_multipart_fields_follow_their_styles(client, server):
    body = {"deep": {"a": {"b": "x&y"}}, "flat": {"c": 1}, "pipes": ["d", "e"], "tags": ["f", "g"]}
    await client.upload(body=body | {"file": File("a.txt", b"h")})
    assert [(name, value) for name, _, _, value in parts(server.last)] == [
        ("deep[a][b]", b"x&y"),
        ("c", b"1"),
        ("pipes", b"d|e"),
        ("tags", b"f"),
        ("tags", b"g"),
        ("file", b"h"),
    ]


async def test_what_was_read_is_written_back_unchanged(client, server):
    text = f'{{"price":{LONG},"prices":[{LONG}],"free":{{"a":{LONG},"b":{10**30}}},'
    text += f'"opened":"2026-01-01T09:00:00","extra":{LONG}}}'
    server.reply(text)
    account = await client.save(body={})
    assert account.price == float(LONG)
    await client.save(body=copy.deepcopy(account))
    assert server.last.body.decode() == text


@pytest.mark.parametrize("price", ["1.10", "99999999999999.99", "1e2", LONG])
async def test_a_decimal_number_keeps_every_digit(tmp_path, server, price):
    package = built(tmp_path, spec(NUMBER | {"format": "decimal"}))
    server.reply(f'{{"price":{price}}}')
    async with package.Client(server.url) as client:
        await client.save(body=await client.save(body=package.models.Account(price=Decimal(price))))
    first, second = (request.body for request in server.requests)
    assert json.loads(first, parse_float=Decimal) == {"price": Decimal(price)}
    assert second.decode() == f'{{"price":{price}}}'


@pytest.mark.parametrize(("status", "tries"), [(502, 1), (504, 1), (503, 2)])
async def test_a_write_is_not_sent_again_after_a_gateways_failure(client, server, status, tries):
    server.reply({}, status, headers={"retry-after": "0", "x-should-retry": "true"})
    try:
        await client.purge()
    except errors.ServerError as error:
        assert error.status == status
    assert len(server.requests) == tries


async def test_a_unix_socket_is_an_address(package, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:9")
    with tempfile.TemporaryDirectory() as directory:  # A socket's path must be short.
        path = f"{directory}/api.sock"
        async with serving(path) as server:
            for url in (f"unix://{path}", f"http+unix://{quote(path, safe='')}/v3"):
                async with package.Client(url) as client:
                    await client.purge()
            assert [request.target for request in server.requests] == ["/v2/purge", "/v3/purge"]
        async with package.Client(f"unix://{path}", max_retries=0) as client:
            with pytest.raises(errors.TransportError, match=r"api\.sock"):
                await client.purge()


@pytest.mark.parametrize("name", ["extra_headers", "extra_query", "content_type", "on_reply"])
async def test_an_option_of_the_wrong_type_is_refused_before_sending(client, server, name):
    with pytest.raises(errors.RequestError, match=f"{name} must be a"):
        await client.purge(**{name: 7})
    assert not server.requests
    await client.purge(**{name: None})


async def test_a_callback_that_would_never_be_awaited_is_refused(client):
    async def on_reply(status, headers): ...

    with pytest.raises(errors.RequestError, match="on_reply must be a plain function"):
        await client.purge(on_reply=on_reply)


SETTINGS = ["base_url", "api_key", "username", "headers", "credentials"]
SETTINGS += ["backoff", "timeouts", "limits", "session", "ssl"]


@pytest.mark.parametrize("name", SETTINGS)
def test_a_wrong_type_is_named(package, name):
    with pytest.raises(errors.RequestError, match=f"Client's {name} must be"):
        package.Client(**{name: 7})


async def test_a_decimal_goes_as_its_place_is_declared(tmp_path, server):
    numbers = {"type": "array", "items": NUMBER}
    line = obj(price=NUMBER, label=TEXT, rates={"additionalProperties": NUMBER}, steps=numbers)
    order = obj(total=NUMBER, lines={"type": "array", "items": ref("Line")})
    save = {"operationId": "save", "requestBody": content(ref("Order")), "responses": {}}
    package = built(tmp_path, document({"Line": line, "Order": order}, {"/": {"post": save}}))
    one, models = Decimal("1.10"), package.models
    line = {"price": one, "label": one, "rates": {"a": one}, "steps": [one]}
    bodies = [{"total": one, "lines": [line]}]
    bodies += [models.Order(total=one, lines=[each]) for each in (line, models.Line(**line))]
    async with package.Client(server.url) as client:
        for body in bodies:
            await client.save(body=body)
    sent = b'{"price":1.10,"label":"1.10","rates":{"a":1.10},"steps":[1.10]}'
    assert {request.body for request in server.requests} == {b'{"total":1.10,"lines":[%s]}' % sent}


@pytest.mark.parametrize("status", [401, 408, 429, 503])
async def test_a_write_is_not_sent_again_when_fetching_its_result_fails(package, server, status):
    server.reply({"access_token": "dummy-token"})
    server.reply(b"", 303, headers={"location": "/result"})
    server.reply({}, status, headers={"retry-after": "0"})
    key = OAuth2("id", "dummy-secret", token_url=f"{server.url}/token")
    async with package.Client(server.url, api_key=key) as client:
        with pytest.raises(errors.ProviderError) as caught:
            await client.purge()
    assert (caught.value.status, caught.value.side_effect) == (status, True)
    assert [request.target for request in server.requests] == ["/token", "/purge", "/result"]


async def test_a_head_has_no_body_whatever_its_document_says(tmp_path, server):
    exists = {"operationId": "exists", "responses": {"200": content(obj(name=TEXT))}}
    server.reply({"name": "a"})
    async with built(tmp_path, document(paths={"/": {"head": exists}})).Client(server.url) as api:
        assert await api.exists() is None


async def test_a_free_form_field_is_written_as_any_other(package, client, server):
    account = package.models.Account
    await client.save(
        body=account(free={"a": Decimal("1.10"), "b": UNSET, "c": [account(price=1)]})
    )
    assert server.last.body == b'{"free":{"a":"1.10","c":[{"price":1}]}}'
    with pytest.raises(errors.RequestError, match="needs a time zone"):
        await client.save(body=account(free={"at": datetime(2026, 1, 1)}))


async def test_an_argument_replaces_the_value_in_the_base_url(package, server):
    async with package.Client(f"{server.url}?owner=usual&v=1") as client:
        await client.owned(owner="other", x_team="t")
    assert server.last.target == "/owned?owner=other&v=1"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"title": "Gone", "status": 400, "detail": None}, "Gone"),
        ({"title": "Gone", "type": "/gone", "detail": "Since May."}, "Since May."),
        ({"errors": [{"status": "400", "title": "Gone"}]}, "Gone"),
        ({"title": "is required"}, '{"title":"is required"}'),
        ({"error": "Bad Request", "message": "No name."}, "Bad Request: No name."),
        ({"error": "invalid_token", "error_description": "Old."}, "invalid_token: Old."),
        ({"error": "Gone", "message": "Gone"}, "Gone"),
    ],
)
async def test_an_errors_message_has_the_servers_reason(client, server, body, message):
    server.reply(body, 400)
    with pytest.raises(errors.ProviderError) as caught:
        await client.purge()
    assert caught.value.message == message


async def test_a_key_is_hidden_in_the_error_of_a_raw_stream(tmp_path, server):
    watch = {"operationId": "watch", "responses": {"200": content({}, "text/event-stream")}}
    package = built(tmp_path, document(paths={"/": {"get": watch}}))
    server.stream('data: {"error": {"message": "No such key: dummy-key-1234"}}\n\n')
    async with package.Client(server.url, api_key="dummy-key-1234") as api:
        with pytest.raises(errors.ProviderError, match=r"key: \[redacted\]"):
            (await package.raw(api.watch)).parse()
