"""Inferring pagination from a document, and following it."""

import json

import pytest

from tests.codegen.support import built, content, document, obj, ref, run, save, serving
from toolwire import errors

TEXT, NUMBER, FLAG = ({"type": kind} for kind in ("string", "integer", "boolean"))
THINGS = {"type": "array", "items": ref("Thing")}
LINKED = {"headers": {"Link": {"schema": TEXT}}}
PAGING = "x-toolwire-paging"


def listing(reply, response=None, operation=None, **parameters):
    listed = [{"name": n, "in": "query", "schema": schema} for n, schema in parameters.items()]
    responses = {"200": content(reply) | (response or {})}
    return {"get": {"parameters": listed, "responses": responses, **(operation or {})}}


def posting(name, body, reply):
    responses = {"200": content(reply)}
    return {"post": {"operationId": name, "requestBody": content(body), "responses": responses}}


def declared(paging, reply=THINGS, **parameters):
    return listing(reply, operation={PAGING: paging}, **parameters)


PAGED = {
    "header": listing(THINGS, LINKED, q=TEXT),
    "url": listing(obj(things=THINGS, meta=obj(next_page_url=TEXT)), PageSize=NUMBER),
    "hal": listing(obj(data=THINGS, _links=obj(next=obj(href=TEXT)))),
    "django": listing(obj(results=THINGS, next=TEXT, previous=TEXT)),
    "token": listing(obj(things=THINGS, errors=THINGS, nextPageToken=TEXT), pageToken=TEXT),
    "continued": listing(
        obj(items=THINGS, metadata=obj(**{"continue": TEXT})), **{"continue": TEXT}
    ),
    "last": listing(obj(data=THINGS, last_id=TEXT, has_more=FLAG), after=TEXT),
    "item": listing(obj(data=THINGS, has_more=FLAG), starting_after=TEXT),
    "page": listing(THINGS, page=NUMBER | {"default": 1}),
    "zero": listing(obj(content=THINGS, totalPages=NUMBER), page=NUMBER | {"minimum": 0}),
    "offset": listing(obj(things=THINGS, total=NUMBER), offset=NUMBER, limit=NUMBER),
    "led": listing(
        obj(things=THINGS, next_offset=NUMBER, total=NUMBER, more=FLAG), offset=NUMBER, limit=NUMBER
    ),
    "skip": listing(obj(things=THINGS, paging=obj(next=obj(skip=TEXT))), skip=NUMBER),
    "turned": listing(obj(things=THINGS, meta=obj(nextPage=NUMBER)), page=NUMBER | {"default": 1}),
    "search": {
        "post": {
            "operationId": "get_search",
            "requestBody": content(obj(q=TEXT, start_cursor=TEXT)),
            "responses": {"200": content(obj(results=THINGS, next_cursor=TEXT))},
        }
    },
    "counted": listing(
        obj("things", things=THINGS, next_cursor=TEXT, total_count=NUMBER), cursor=TEXT
    ),
    "dual": listing(
        obj(entries=THINGS, next_marker=TEXT, total_count=NUMBER),
        usemarker=FLAG,
        marker=TEXT,
        offset=NUMBER,
        limit=NUMBER,
    ),
    "marked": listing(
        obj(entries=THINGS, next_marker=TEXT, kind=TEXT), usemarker=FLAG, marker=TEXT
    ),
    "timed": listing(
        obj(data=THINGS, has_more=FLAG),
        after=TEXT | {"format": "date-time"},
        page=NUMBER | {"minimum": 1},
    ),
    "nested": listing(obj(results=THINGS, paging=obj(next=obj(after=TEXT))), after=TEXT),
    "either": listing(
        {"oneOf": [obj(data=THINGS, next_cursor=NUMBER, **{key: TEXT}) for key in "ab"]},
        cursor=TEXT,
    ),
    "wrapped": listing(obj(data=obj(things=THINGS, info=obj(nextCursor=TEXT))), cursor=TEXT),
    "filter": posting("get_filter", obj(q=TEXT, offset=NUMBER, limit=NUMBER), THINGS),
    "inner": posting(
        "get_inner",
        obj(q=TEXT, pagination=obj(page=NUMBER | {"default": 1})),
        obj(results=THINGS, pages=NUMBER),
    ),
    "stated": declared(
        {"style": "cursor", "parameter": "from", "items": "a.b", "next": ["c.d"]},
        obj(a=obj(b=THINGS), **{"c.d": NUMBER}),
        **{"from": NUMBER},
    ),
    "corrected": declared({"first": 0}, page=NUMBER | {"default": 1}),
}
UNCLEAR = {
    "plain": listing(THINGS, limit=NUMBER),
    "unnumbered": listing(THINGS, page=NUMBER),
    "two_lists": listing(obj(cats=THINGS, dogs=THINGS), page=NUMBER | {"default": 1}),
    "echo": listing(obj(data=THINGS, cursor=TEXT), cursor=TEXT),
    "since": listing(obj(data=THINGS, has_more=FLAG), after=TEXT | {"description": "A timestamp."}),
    "time_offset": listing(THINGS, offset=NUMBER),
}
UNPAGED = {
    "single": listing(obj(id=TEXT, labels=THINGS), LINKED),
    "off": declared(False, page=NUMBER | {"default": 1}),
}


def spec(operations):
    key = {"securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "k"}}}
    paths = {f"/{name}": item for name, item in operations.items()}
    return document({"Thing": obj(id=TEXT)}, paths, components=key)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("paging")


@pytest.fixture(scope="module")
def package(directory):
    return built(directory, spec(PAGED | UNCLEAR | UNPAGED))


@pytest.fixture
async def client(package, server):
    async with package.Client(server.url, max_retries=0) as client:
        yield client


def things(ids):
    return [{"id": one} for one in ids]


def link(target):
    return {"link": f'</first>; rel="first", <{target}>; title="a, b"; rel="next"'}


async def ids(items):
    return "".join([item.id async for item in items])


def test_only_clear_pagination_is_inferred_and_the_rest_is_noted(package, directory):
    iterators = {name for name in vars(package.Client) if name.endswith("_iter")}
    assert iterators == {f"get_{name}_iter" for name in PAGED}
    manifest = (directory / "api/toolwire-codegen.json").read_text()
    noted = {name for name in PAGED | UNCLEAR | UNPAGED if f'~1{name}/get"' in manifest}
    assert noted == set(UNCLEAR)
    assert package.Client.get_url_iter.__annotations__["return"] == "AsyncIterator[models.Thing]"


AB, C = things("ab"), things("c")
WALKS = {
    "url": ([{"things": AB, "meta": {"next_page_url": "?p=2"}}, {"things": C}], ["", "p=2"]),
    "hal": ([{"data": AB, "_links": {"next": {"href": "/x?é"}}}, {"data": C}], ["", "%C3%A9"]),
    "django": ([{"results": AB, "next": "?p=2"}, {"results": C, "next": None}], ["", "p=2"]),
    "token": (
        [{"things": AB, "nextPageToken": "a&b"}, {"nextPageToken": "2"}, {"things": C}],
        ["", "pageToken=a%26b", "pageToken=2"],
    ),
    "continued": (
        [{"items": AB, "metadata": {"continue": "x"}}, {"items": C, "metadata": {"continue": ""}}],
        ["", "continue=x"],
    ),
    "last": (
        [{"data": AB, "last_id": "b", "has_more": True}, {"data": C, "has_more": False}],
        ["", "after=b"],
    ),
    "item": (
        [{"data": AB, "has_more": True}, {"data": C, "has_more": False}],
        ["", "starting_after=b"],
    ),
    "page": ([AB, C, []], ["page=1", "page=2", "page=3"]),
    "zero": (
        [{"content": AB, "totalPages": 2}, {"content": C, "totalPages": 2}],
        ["page=0", "page=1"],
    ),
    "offset": ([{"things": AB, "total": 3}, {"things": C, "total": 3}], ["", "offset=2"]),
    "led": (
        [
            {"things": AB, "next_offset": 5, "total": 14},
            {"things": [], "next_offset": 10, "total": 14},
            {"things": C, "next_offset": None, "total": 14},
        ],
        ["", "offset=5", "offset=10"],
    ),
    "skip": (
        [{"things": [], "paging": {"next": {"skip": "9"}}}, {"things": AB + C}],
        ["", "skip=9"],
    ),
    "turned": (
        [{"things": AB, "meta": {"nextPage": 2}}, {"meta": {"nextPage": 3}}, {"things": C}],
        ["page=1", "page=2", "page=3"],
    ),
    "dual": (
        [{"entries": AB, "total_count": 3}, {"entries": C, "total_count": 3}],
        ["", "offset=2"],
    ),
    "marked": (
        [{"entries": AB + C, "next_marker": "m"}, {"kind": "empty"}],
        ["usemarker=true", "usemarker=true&marker=m"],
    ),
    "timed": (
        [{"data": AB, "has_more": True}, {"data": C, "has_more": False}],
        ["page=1", "page=2"],
    ),
    "nested": (
        [{"results": AB, "paging": {"next": {"after": "x"}}}, {"results": C}],
        ["", "after=x"],
    ),
    "either": ([{"data": AB, "next_cursor": 2}, {"data": C}], ["", "cursor=2"]),
    "wrapped": (
        [{"data": {"things": AB, "info": {"nextCursor": "x"}}}, {"data": {"things": C}}],
        ["", "cursor=x"],
    ),
    "stated": ([{"a": {"b": AB}, "c.d": 0}, {"a": {"b": C}}], ["", "from=0"]),
    "corrected": ([AB + C, []], ["page=0", "page=1"]),
}


@pytest.mark.parametrize("name", WALKS)
async def test_every_item_comes_once(client, server, name):
    pages, queries = WALKS[name]
    for page in pages:
        server.reply(page)
    assert await ids(getattr(client, f"get_{name}_iter")()) == "abc"
    assert [request.target.partition("?")[2] for request in server.requests] == queries


@pytest.mark.parametrize(
    "pages",
    [
        [{"things": AB + C, "next_offset": None}],
        [{"things": AB}, {"things": C}, {"things": []}],
        [{"things": AB, "next_offset": 2}, {"things": C, "next_offset": -1}],
        [{"things": AB + C, "next_offset": 3}, {"things": [], "next_offset": 3}],
        [{"things": AB + C, "next_offset": 5}, {"things": [], "next_offset": 10, "total": 3}],
        [{"things": AB + C, "next_offset": 5, "more": False}],
    ],
    ids=["null", "never named", "negative", "no further", "the total", "a flag"],
)
async def test_where_named_offsets_end(client, server, pages):
    for page in pages:
        server.reply(page)
    assert await ids(client.get_led_iter()) == "abc"
    assert len(server.requests) == len(pages)


async def test_regenerating_takes_up_a_new_next_offset(tmp_path, server):
    for more in ({}, {"next_offset": NUMBER}):
        reply = obj(things=THINGS, **more)
        package = built(tmp_path, spec({"x": listing(reply, offset=NUMBER, limit=NUMBER)}))
    server.reply({"things": [], "next_offset": 5})
    server.reply({"things": C})
    async with package.Client(server.url) as client:
        assert await ids(client.get_x_iter()) == "c"


async def test_a_cursor_in_the_body(client, server):
    server.reply({"results": AB, "next_cursor": "n"})
    server.reply({"results": C, "next_cursor": None})
    assert await ids(client.get_search_iter(body={"q": "x"})) == "abc"
    assert json.loads(server.last.body) == {"q": "x", "start_cursor": "n"}


async def test_an_offset_or_a_page_in_the_body(package, client, server):
    for page in (AB, C, [], {"results": AB, "pages": 2}, {"results": C, "pages": 2}):
        server.reply(page)
    assert await ids(client.get_filter_iter(body=package.models.GetFilterBody(q="x"))) == "abc"
    assert await ids(client.get_inner_iter()) == "abc"
    assert [json.loads(request.body) for request in server.requests] == [
        {"q": "x"},
        {"q": "x", "offset": 2},
        {"q": "x", "offset": 3},
        {"pagination": {"page": 1}},
        {"pagination": {"page": 2}},
    ]


async def test_the_caller_may_choose_markers_over_offsets(client, server):
    server.reply({"entries": AB, "next_marker": "m"})
    server.reply({"entries": C})
    assert await ids(client.get_dual_iter(usemarker=True)) == "abc"
    assert server.last.target == "/dual?usemarker=true&marker=m"


@pytest.mark.parametrize(
    ("later", "found"),
    [
        ([({"things": C, "total": 1}, 200), ({"things": [], "total": 0}, 200)], "abc"),
        ([({"things": AB, "total": 2}, 200)], "ab"),
        ([({}, 404)], "ab"),
    ],
    ids=["it counts the page", "the last page again", "an error"],
)
async def test_a_total_that_equals_the_page_is_confirmed(client, server, later, found):
    for page, status in [({"things": AB, "total": 2}, 200), *later]:
        server.reply(page, status)
    assert await ids(client.get_offset_iter()) == found
    assert len(server.requests) == 1 + len(later)


async def test_a_later_start_or_a_growing_total_is_no_error(client, server):
    server.reply({"things": C, "total_count": 3})
    assert await ids(client.get_counted_iter(cursor="c")) == "c"
    server.reply({"things": AB, "total_count": 3, "next_cursor": "c"})
    server.reply({"things": C, "total_count": 4})
    assert await ids(client.get_counted_iter()) == "abc"


async def test_it_starts_where_the_caller_says(client, server):
    server.reply({"things": AB, "total": 8})
    server.reply({"things": C, "total": 8})
    assert await ids(client.get_offset_iter(offset=5, limit=2)) == "abc"
    assert server.last.target == "/offset?limit=2&offset=7"


async def test_a_page_is_fetched_only_when_it_is_needed(client, server):
    server.reply(AB, headers=link("/header?p=2"))
    items = client.get_header_iter(q="x")
    assert not server.requests
    assert [(await anext(items)).id for _ in AB] == ["a", "b"]
    assert len(server.requests) == 1
    server.reply(C)
    assert await ids(items) == "c"


async def test_a_link_gets_the_credentials_that_it_lacks(package, server):
    for page, headers in [(AB, link("?p=2")), (C, link("?p=3&k=key")), ([], {})]:
        server.reply(page, headers=headers)
    async with package.Client(server.url, api_key="key") as client:
        assert await ids(client.get_header_iter()) == "abc"
    assert [r.target for r in server.requests[1:]] == ["/header?p=2&k=key", "/header?p=3&k=key"]


async def test_credentials_never_go_to_another_origin(package, server):
    async with serving() as other, package.Client(server.url, api_key="key") as client:
        server.reply(AB, headers=link(f"{other.url}/header"))
        with pytest.raises(errors.PaginationError, match="another origin"):
            await ids(client.get_header_iter())
        assert not other.requests
        # Nor after a redirect, where the link is at the origin of the page that has it.
        server.reply("", 302, headers={"location": f"{other.url}/moved"})
        other.reply(AB, headers=link("/moved?p=2"))
        with pytest.raises(errors.PaginationError, match="another origin"):
            await ids(client.get_header_iter())
        assert [request.target for request in other.requests] == ["/moved"]


@pytest.mark.parametrize(
    ("name", "pages", "message"),
    [
        ("token", [{"nextPageToken": token} for token in "xyx"], "repeated a cursor"),
        ("django", [{"results": AB, "next": "/django"}], "repeated a link"),
        ("django", [{"results": AB, "next": "http://[x"}], "not a URL"),
        ("counted", [{"things": AB, "total_count": 3}], "after 2 items, but the server counted 3"),
        ("offset", [{"things": AB, "total": 3}, {"things": [], "total": 3}], "counted 3"),
        ("offset", [{"stuff": AB, "total": 2}], "counted 2. The last reply has no 'things'"),
        ("counted", [{"things": AB, "next_cursor": "c"}, {}], "not a page"),
        ("token", [{"things": AB, "nextPageToken": "c"}, {"status": "busy"}], "not a page"),
        ("token", [{"things": None, "errors": ["busy"]}], "not a page"),
        ("token", [{"things": [], "error": "busy"}], "not a page"),
        ("token", [{"things": [], "success": False}], "not a page"),
        ("token", [None], "not a page"),
        ("zero", [{"content": AB, "totalPages": 3}, {"totalPages": 3}], "Page 2 is empty"),
        ("item", [{"data": [{}]}], "last item has no 'id'"),
        ("led", [{"things": [], "next_offset": n} for n in range(1, 101)], "100 empty"),
        ("led", [{"things": one, "next_offset": 2} for one in (AB, C)], "repeated"),
        ("led", [{"things": AB, "next_offset": "x"}], "not a number"),
        ("led", [{"things": AB, "next_offset": None, "total": 3}], "counted 3"),
        ("led", [{"things": [], "more": True}], "more items, but not where"),
        ("page", [AB, AB], "ignores 'page'"),
        ("last", [{"data": AB, "has_more": True}], "more items, but not where"),
    ],
)
async def test_a_server_that_leads_nowhere_is_an_error(client, server, name, pages, message):
    for page in pages:
        server.reply(page)
    with pytest.raises(errors.PaginationError, match=message):
        [item async for item in getattr(client, f"get_{name}_iter")()]
    assert len(server.requests) == len(pages)


@pytest.mark.parametrize("page", [{"things": [{"id": 1}]}, {"things": "x"}, ["x"]])
async def test_a_page_of_the_wrong_type_is_an_error_with_the_body(client, server, page):
    server.reply(page)
    with pytest.raises(errors.DecodeError) as caught:
        await ids(client.get_token_iter())
    assert caught.value.body == page


@pytest.mark.parametrize(
    ("paging", "message"),
    [
        (True, "expected an object"),
        ({"style": "pages"}, "`style` must be one of"),
        ({"style": "link", "nxt": "a"}, "nxt: not one of"),
        ({"style": "link", "next": "b"}, "next: the reply has no such field"),
        ({"style": "link", "items": "a"}, "list of items"),
        ({"style": "cursor", "parameter": "p"}, "needs `next` or `item-key`"),
        ({"style": "page", "parameter": "q"}, "must name a query parameter"),
        ({"style": "page", "parameter": "p", "first": "1"}, "a whole number"),
    ],
)
def test_a_mistaken_declaration_is_refused(tmp_path, capsys, paging, message):
    path = save(tmp_path / "s.json", spec({"x": declared(paging, obj(a=TEXT, z=THINGS), p=NUMBER)}))
    assert run("generate", path, "--out", tmp_path / "api") == 2
    assert message in capsys.readouterr().err
