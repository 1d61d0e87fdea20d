"""Additions to a document that a fresh package would read differently. An existing one must not."""

import inspect
from importlib import import_module

import pytest

from tests.codegen.support import built, content, document, keys, obj, ref, run, save
from toolwire.runtime import structure, unstructure

TEXT, INTEGER, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
WORDS = {"type": "array", "items": TEXT}
JSON, EVENTS, LINES = "application/json", "text/event-stream", "application/x-ndjson"


def regenerated(directory, before, after, *options):
    """The package for `after`, over that for `before`. A further run must change nothing."""
    built(directory, before, *options)
    built(directory, after)
    return built(directory, after, "--check")


def tag(kind):
    return obj("kind", kind={"const": kind}, home=obj(**{kind: TEXT}))


@pytest.mark.parametrize("before", [{"oneOf": [tag("cat")]}, tag("cat")], ids=["oneOf", "object"])
def test_a_class_stays_one_when_its_component_gains_variants(tmp_path, before):
    after = {"oneOf": [tag("ant"), tag("cat"), TEXT]}
    models = regenerated(tmp_path, document({"Pet": before}), document({"Pet": after})).models
    cat = models.Pet(home=models.PetHome(cat="a"))
    assert unstructure(cat) == {"kind": "cat", "home": {"cat": "a"}}
    assert structure(unstructure(cat), models.PetSchema) == cat


def test_a_class_stays_one_in_a_module_without_a_manifest(tmp_path):
    for kinds, options in (["cat"], []), (["ant", "cat"], []), (["ant", "cat"], ["--check"]):
        spec = save(tmp_path / "spec.json", document({"Pet": {"oneOf": [*map(tag, kinds)]}}))
        assert run("generate", spec, "--out", tmp_path / "api.py", "--no-client", *options) == 0
        source = (tmp_path / "api.py").read_text()
        assert 'class Pet(WireModel):\n    kind: Literal["cat"]' in source


def test_an_inherited_object_keeps_its_name_when_a_subclass_extends_it(tmp_path):
    def family(**own):
        child = {"allOf": [ref("Parent"), obj(age=INTEGER, **own)]}
        return document({"Child": child, "Parent": obj(home=obj(city=TEXT))})

    models = regenerated(tmp_path, family(), family(home=obj(room=TEXT))).models
    assert list(keys(models.ParentHome)) == ["city"]
    assert list(keys(models.ChildHome)) == ["city", "room"]


def log(*media_types, **query):
    """A document whose one operation, `log`, replies in these media types."""
    reply = {"content": {media_type: {"schema": obj(line=TEXT)} for media_type in media_types}}
    return with_log(reply, query)


def with_log(reply, query):
    parameters = [{"name": name, "in": "query", "schema": one} for name, one in query.items()]
    operation = {"operationId": "log", "parameters": parameters, "responses": {"200": reply}}
    return document(paths={"/log": {"get": operation}})


async def lines_of(stream):
    async with stream as events:
        return [event.line async for event in events]


async def test_a_stream_stays_one_when_a_whole_reply_is_added(tmp_path, server):
    api = regenerated(tmp_path, log(EVENTS), log(JSON, EVENTS), "--tools")
    server.stream('data: {"line": "a"}\n\n')
    server.reply({"line": "b"})
    async with api.Client(server.url) as client:
        assert await lines_of(client.log()) == ["a"]
        assert (await client.log_whole()).line == "b"
    assert list(import_module(".tools", api.__name__).OPERATIONS) == ["log_whole"]


def test_a_plain_method_stays_one_when_a_stream_is_added(tmp_path):
    api = regenerated(tmp_path, log(), log(EVENTS))
    assert inspect.iscoroutinefunction(api.Client.log)
    assert api.Client.log_stream.__annotations__["return"].startswith("EventStream")


@pytest.mark.parametrize(("whole", "method"), [([], "log"), ([JSON], "log_stream")])
async def test_a_stream_keeps_its_media_type(tmp_path, server, whole, method):
    api = regenerated(tmp_path, log(*whole, LINES), log(*whole, EVENTS, LINES))
    server.reply('{"line": "a"}\n', content_type=LINES)
    async with api.Client(server.url) as client:
        assert await lines_of(getattr(client, method)()) == ["a"]
    assert server.last.headers["accept"] == LINES


async def test_a_parameter_stays_when_it_comes_to_ask_for_a_stream(tmp_path, server):
    before, after = log("text/plain", stream=FLAG), log("text/plain", EVENTS, stream=FLAG)
    async with regenerated(tmp_path, before, after).Client(server.url) as client:
        await client.log(stream=False)
    assert server.last.target == "/log?stream=false"


def pages(fields=(), query=(), headers=()):
    reply = content(obj(lines=WORDS, next_cursor=TEXT, **dict(fields)))
    return with_log(reply | {"headers": dict(headers)}, {"cursor": TEXT, **dict(query)})


@pytest.mark.parametrize(
    "added",
    [
        {"fields": {"facets": WORDS}},
        {"fields": {"data": WORDS}},
        {"fields": {"next_page_token": TEXT}},
        {"query": {"marker": TEXT}},
        {"headers": {"Link": {"schema": TEXT}}},
    ],
    ids=str,
)
async def test_an_iterator_keeps_its_items_and_its_cursor(tmp_path, server, added):
    api = regenerated(tmp_path, pages(), pages(**added))
    server.reply({"lines": ["a"], "data": ["other"], "next_cursor": "c"})
    server.reply({"lines": ["b"]})
    async with api.Client(server.url) as client:
        assert [line async for line in client.log_iter()] == ["a", "b"]
    assert server.last.target == "/log?cursor=c"


async def test_an_iterator_follows_a_document_that_drops_its_cursor(tmp_path, server):
    by_offset = with_log(content(obj(lines=WORDS)), {"offset": INTEGER, "limit": INTEGER})
    server.reply({"lines": ["a"]})
    async with regenerated(tmp_path, pages(), by_offset).Client(server.url) as client:
        assert [line async for line in client.log_iter()] == ["a"]
    assert server.last.target == "/log?offset=1"


def tagged(**tags):
    operations = {name: {"operationId": name, "tags": listed} for name, listed in tags.items()}
    return document(paths={f"/{name}": {"get": one} for name, one in operations.items()})


async def test_methods_and_groups_stay_where_they_are(tmp_path, server):
    before = tagged(ping=[], find=["jobs"])
    after = tagged(ping=["health"], find=["search", "jobs"], jobs=[])
    async with regenerated(tmp_path, before, after, "--group-by-tag").Client(server.url) as client:
        for method in (client.ping, client.jobs.find, client.jobs_get):
            await method()
    assert [request.target for request in server.requests] == ["/ping", "/find", "/jobs"]
