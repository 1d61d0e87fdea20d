"""A generated client, against a loopback server."""

import io
import json
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl

import pytest

from tests.codegen.support import built, document, parts, serving
from toolwire import errors
from toolwire.runtime import UNSET, File, unstructure
from toolwire.runtime.transport.retry import Backoff

ITEM = {"id": "1", "name": "Lamp", "unitPrice": 9.5}


async def test_a_call_sends_its_parameters_and_returns_a_model(shop, client, server):
    server.reply(ITEM)
    item = await client.get_item(
        "a/b ?#%", item_id_query=7, from_="x&y", x_trace="t", session="a;b"
    )
    assert item == shop.models.Item(id="1", name="Lamp", unit_price=9.5)
    assert server.last.target == "/items/a%2Fb%20%3F%23%25?item_id=7&from=x%26y"
    assert server.last.headers["x-trace"] == "t"
    assert server.last.headers["cookie"] == "session=a%3Bb"
    assert server.last.headers["authorization"] == "Bearer dummy-key-1234"
    assert server.last.headers["accept"] == "application/json"


@pytest.mark.parametrize("value", ["", ".", "..", None])
async def test_a_path_parameter_cannot_address_another_resource(client, server, value):
    with pytest.raises(errors.RequestError, match="item_id"):
        await client.delete_items_by_item_id(value)
    assert not server.requests


async def test_a_header_parameter_cannot_add_a_header(client):
    with pytest.raises(errors.RequestError, match="x-trace"):
        await client.get_item("1", x_trace="a\r\nX-Other: b")


@pytest.mark.parametrize(
    ("value", "path"),
    [
        (True, "true/.true/;matrix=true"),
        (["a", "b,c"], "a,b%2Cc/.a.b%2Cc/;matrix=a;matrix=b%2Cc"),
        ({"R": 1, "G": 2}, "R,1,G,2/.R=1.G=2/;R=1;G=2"),
    ],
)
async def test_path_styles(client, server, value, path):
    await client.styles(value, value, value, "a/b c")
    assert server.last.target == f"/styles/{path}/a/b%20c"


@pytest.mark.parametrize(
    ("arguments", "query"),
    [
        ({"form": ["a", "b"]}, "form=a&form=b"),
        ({"form": {"R": 1, "G": [2, 3]}}, "R=1&G=2&G=3"),
        ({"form": False, "joined": 0}, "form=false&joined=0"),
        ({"form": "", "joined": None, "deep": {}}, "form="),
        ({"joined": ["a", "b,c"]}, "joined=a,b%2Cc"),
        ({"joined": {"R": 1}}, "joined=R,1"),
        ({"spaces": [1, 2], "pipes": [1, 2]}, "spaces=1%202&pipes=1%7C2"),
        ({"deep": {"a": {"b": ["é"]}}}, "deep%5Ba%5D%5Bb%5D%5B0%5D=%C3%A9"),
        ({"raw": "a/b:c&d#e"}, "raw=a/b:c%26d%23e"),
        ({"where": {"a": 1}}, "where=%7B%22a%22%3A1%7D"),
        ({"form": 1, "extra_query": {"form": 2, "new": "x"}}, "form=2&new=x"),
    ],
)
async def test_query_styles(client, server, arguments, query):
    await client.styles(1, 1, 1, "r", **arguments)
    assert server.last.target.partition("?")[2] == query


async def test_headers_from_the_client_a_parameter_and_the_call(shop, server):
    async with shop.Client(server.url, headers={"X-A": "1", "X-B": "1"}) as client:
        await client.styles(1, 1, 1, "r", x_list=["a b", 2], extra_headers={"x-b": "2"})
    assert [server.last.headers[name] for name in ("x-a", "x-b", "x-list")] == ["1", "2", "a b,2"]
    assert "authorization" not in server.last.headers


async def test_a_misspelt_argument_is_refused(client):
    with pytest.raises(TypeError, match="frm"):
        await client.get_item("1", frm="x")


async def test_a_query_in_the_path_and_in_the_base_url_is_kept(shop, server):
    server.reply([ITEM, None])
    async with shop.Client(server.url + "/base/?api-version=1") as client:
        items = await client.list_(limit=5)
    assert server.last.target == "/base/items?draft=true&limit=5&api-version=1"
    assert unstructure(items) == [ITEM, None]


async def test_the_documents_server_with_its_variables(shop, server):
    async with shop.Client(server_variables={"port": server.url.rpartition(":")[2]}) as client:
        assert await client.get_item("1") is None
    assert server.last.target == "/v1/items/1"


def test_a_misspelt_or_mistyped_server_variable_is_refused(shop, tmp_path):
    with pytest.raises(errors.ConfigurationError, match=r"no variable 'prot'.*'port'"):
        shop.Client(server_variables={"prot": "1"})
    with pytest.raises(errors.RequestError, match=r"server_variables\['port'\] must be a string"):
        shop.Client(server_variables={"port": 1})
    fixed = built(tmp_path, document(paths={"/a": {"get": {}}}, servers=[{"url": "http://[::1]"}]))
    with pytest.raises(errors.ConfigurationError, match=r"no variable 'region'\. Pass base_url"):
        fixed.Client(server_variables={"region": "eu"})


async def test_variables_of_an_operations_server_and_of_a_relative_one(tmp_path, server):
    paths = {"/a": {"get": {"servers": [{"url": "{files}/f"}]}}, "/b": {"get": {}}}
    servers = [{"url": "/{version}", "variables": {"version": {"default": "v1"}}}]
    api = built(tmp_path, document(paths=paths, servers=servers))
    async with api.Client(server_variables={"files": server.url}) as client:
        await client.get_a()
    assert server.last.target == "/f/a"
    with TemporaryDirectory() as short:  # A socket's path has a limit.
        async with (
            serving(f"{short}/s") as local,
            api.Client(f"unix://{short}/s", server_variables={"version": "v2"}) as client,
        ):
            await client.get_b()
    assert local.last.target == "/v2/b"


async def test_a_body_is_a_model_or_a_dict(shop, client, server):
    for body in (shop.models.Item(name="Lamp", unit_price=2), {"name": "Lamp", "unitPrice": 2}):
        server.reply(ITEM, 201)
        assert (await client.put_item("1", body=body)).id == "1"
        assert json.loads(server.last.body) == {"name": "Lamp", "unitPrice": 2}
        assert server.last.headers["content-type"] == "application/json"


async def test_a_reply_may_omit_required_fields_and_send_nulls(client, server):
    sent = {"name": None, "new": [1], "thumbnail": "abc"}
    server.reply(sent)
    item = await client.get_item("1")
    assert (item.name, item.unit_price, item.extra) == (None, UNSET, {"new": [1]})
    assert unstructure(item) == sent
    server.reply(None)
    assert await client.get_item("1") is None


@pytest.mark.parametrize(
    ("body", "message"),
    [({"name": 1}, r"\$\.name: expected a string"), ("<html>", "HTTP 200"), ("", "0 bytes")],
)
async def test_a_reply_of_the_wrong_type_is_an_error(client, server, body, message):
    server.reply(body)
    with pytest.raises(errors.DecodeError, match=message):
        await client.get_item("1")


async def test_the_status_and_headers_of_a_reply(client, server):
    server.reply(ITEM, headers={"link": "</next>"})
    seen = []
    await client.get_item("1", on_reply=lambda status, headers: seen.extend([status, headers]))
    assert (seen[0], seen[1]["Link"]) == (200, "</next>")


async def test_an_error_carries_its_declared_model(shop, client, server):
    for status, kind in ((404, errors.ProviderError), (503, errors.ServerError)):
        server.reply({"message": "No dummy-key-1234", "hintText": "Look"}, status)
        with pytest.raises(kind) as caught:
            await client.get_item("1")
        assert caught.value.status == status
        expected = shop.models.ProblemResponse(message="No [redacted]", hint_text="Look")
        assert caught.value.detail == expected
    server.reply("<html>", 502, "text/html")
    with pytest.raises(errors.ServerError) as caught:
        await client.get_item("1")
    assert (caught.value.detail, caught.value.body) == (None, "<html>")


async def test_a_form(shop, client, server):
    server.reply("café".encode("latin-1"), 201, "text/plain; charset=latin-1")
    body = shop.models.PlaceOrderBody(
        note="a&b é", sizes=[1, 2], gift=True, address={"city": "Oslo"}, extras={"a": 1}
    )
    assert await client.place_order(body=body) == "café"
    assert parse_qsl(server.last.body.decode()) == [
        ("Note", "a&b é"),
        ("sizes", "1"),
        ("sizes", "2"),
        ("gift", "true"),
        ("address[city]", "Oslo"),
        ("extras", '{"a":1}'),
    ]


@pytest.fixture
async def uploader(shop, server):
    secrets = {"header_key": "h", "cookie_key": lambda: "c"}
    async with shop.Client(server.url, credentials=secrets, backoff=Backoff(first=0)) as client:
        yield client


async def test_a_multipart_upload_is_sent_whole_again_on_a_retry(shop, uploader, server, tmp_path):
    (tmp_path / "b.png").write_bytes(b"\x89\r\n")
    files = [File('a"\r\n.txt', b"A", "text/x-a"), tmp_path / "b.png", io.BytesIO(b"C"), b"D"]
    link = shop.models.PhotoLink(url="u")
    body = shop.models.Photos(files=files, caption="*é*", tags=["x", "y"], public=False, item=link)
    server.reply({}, 503, headers={"retry-after": "0"})
    await uploader.add_photos(body=body)
    assert server.requests[0].body == server.requests[1].body
    assert parts(server.last) == [
        ("files", "a%22%0D%0A.txt", "text/x-a", b"A"),
        ("files", "b.png", "image/png", b"\x89\r\n"),
        ("files", "files", "application/octet-stream", b"C"),
        ("files", "files", "application/octet-stream", b"D"),
        ("caption", None, "text/markdown", "*é*".encode()),
        ("tags", None, None, b"x"),
        ("tags", None, None, b"y"),
        ("public", None, None, b"false"),
        ("item", None, "application/json", b'{"url":"u"}'),
    ]
    assert (server.last.headers["x-shop"], server.last.headers["cookie"]) == ("h", "sid=c")


async def test_the_body_chooses_its_media_type(shop, uploader, server):
    for body, options, expected in [
        (shop.models.PhotoLink(url="u"), {}, "application/json"),
        (shop.models.Photos(caption="c"), {}, "multipart/form-data"),
        ({"url": "u"}, {}, "application/json"),
        ({"files": [b"A"]}, {}, "multipart/form-data"),
        ({"caption": "c"}, {"content_type": "multipart/form-data"}, "multipart/form-data"),
    ]:
        await uploader.add_photos(body=body, **options)
        assert server.last.headers["content-type"].startswith(expected)


async def test_what_is_not_a_readable_file_is_refused(shop, uploader, tmp_path):
    for file, message in [
        ("photo.png", "takes a file"),
        (tmp_path / "absent", "cannot be read"),
        (io.StringIO("text"), "binary mode"),
    ]:
        with pytest.raises(errors.RequestError, match=message):
            await uploader.add_photos(body=shop.models.Photos(files=[file]))


async def test_bytes_go_up_and_come_down(client, server):
    server.reply(b"%PDF\xff", content_type="application/pdf")
    assert await client.put_manual(body=File("a.png", b"\0\xff")) == b"%PDF\xff"
    assert (server.last.body, server.last.headers["content-type"]) == (b"\0\xff", "image/png")
    assert "authorization" not in server.last.headers


async def test_basic_authentication_comes_before_a_key(shop, server):
    async with shop.Client(server.url, username="u", password="p:q", api_key="k") as client:
        await client.place_order()
    assert server.last.headers["authorization"] == "Basic dTpwOnE="
    assert (server.last.target, server.last.body) == ("/orders", b"")


async def test_a_key_in_the_query_stays_out_of_errors(client, server):
    server.reply({"message": "dummy-key-1234 is wrong"}, 401)
    with pytest.raises(errors.AuthenticationError) as caught:
        await client.place_order()
    assert server.last.target == "/orders?k=dummy-key-1234"
    assert "dummy-key" not in f"{caught.value} {caught.value!r} {caught.value.body} {vars(client)}"


async def test_credentials_that_cannot_work_are_refused(shop, client):
    with pytest.raises(errors.ConfigurationError, match="header_key and cookie_key"):
        await client.add_photos(body={})
    with pytest.raises(errors.ConfigurationError, match="This API has: token"):
        shop.Client(credentials={"tokn": "x"})


def test_docstrings_come_from_the_document(shop):
    assert shop.models.Item.__doc__ == "Something for sale."
    assert shop.Client.get_item.__doc__.startswith("One item.")
    assert "from_: The first day." in shop.Client.get_item.__doc__
