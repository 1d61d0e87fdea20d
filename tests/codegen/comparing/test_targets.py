"""`diff --target`, accepted breaks, and what a regenerated package keeps."""

import json
import re

import pytest

from tests.codegen.support import built, content, document, obj, ref, run, save
from tests.codegen.test_older_packages import restored

TEXT, INTEGER, ANYTHING = {"type": "string"}, {"type": "integer"}, {"type": "object"}
KEY = {"type": "apiKey", "in": "header", "name": "X-Key"}


def api(path="/a", reply=TEXT, schemas=None, top=None, **operation):
    call = {"operationId": "call", "responses": {"200": content(reply)}} | operation
    return document(schemas, {path: {"post": call}}, **top or {})


def query(schema=TEXT, **more):
    return [{"name": "q", "in": "query", "schema": schema} | more]


def sending(schema):
    return api(schemas={"A": schema}, requestBody=content(ref("A")))


def receiving(schema):
    return api(reply=ref("A"), schemas={"A": schema})


def at(*urls):
    return api(top={"servers": [{"url": url} for url in urls]})


def secured(**schemes):
    security = [{name: []} for name in schemes]
    return api(top={"components": {"securitySchemes": schemes}, "security": security})


def oauth(url):
    return {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": url}}}


def variants(*tags):
    return {"oneOf": [obj("type", type={"const": tag}) for tag in tags]}


def pets(*names, wrap=lambda schema: schema):
    schemas = {
        "Cat": obj("name", name=TEXT, lives=INTEGER),
        "Dog": obj("name", name=TEXT, breed=TEXT),
        "Fish": obj("name", "depth", name=TEXT, depth=INTEGER),
        "Robot": obj("name", name=INTEGER),
    }
    return api(reply={"oneOf": [wrap(ref(name)) for name in names]}, schemas=schemas)


def marked(**more):
    inputs = {"usemarker": {"type": "boolean"}, "marker": TEXT, "limit": INTEGER, **more}
    parameters = [query(schema, name=name)[0] for name, schema in inputs.items()]
    return api(reply=obj(entries=listed(TEXT), next_marker=TEXT), parameters=parameters)


def listed(schema):
    return {"type": "array", "items": schema}


@pytest.fixture
def diff(tmp_path, monkeypatch, capsys):
    """Gives the lines of breaking changes. The old document is overwritten, as a CI job does."""
    monkeypatch.chdir(tmp_path)

    def diff(old, new, settings=""):
        target = f'[tool.toolwire-codegen.targets.t]\nspec = "spec.json"\nout = "api"\n{settings}'
        save(tmp_path / "pyproject.toml", target)
        if old:
            save(tmp_path / "spec.json", old)
            assert run("generate") == 0
        capsys.readouterr()
        status = run("diff", "--target", "t", save(tmp_path / "spec.json", new))
        lines = re.findall("^    (.*)", capsys.readouterr().out.partition("Breaking")[2], re.M)
        assert status == bool(lines)
        return lines

    return diff


BREAKS = {
    "dict to class": (api(reply=ANYTHING), api(reply=obj(n=TEXT)), "could now give models.Call"),
    "any to class": (receiving(obj(a={})), receiving(obj(a=obj(b=TEXT))), "A.a: could now give"),
    "nested": (api(reply={"items": ANYTHING}), api(reply={"items": obj(n=TEXT)}), "give list["),
    "reordered": (pets("Cat", "Dog"), pets("Dog", "Cat"), "models.Dog for what was models.Cat"),
    "in front": (pets("Cat", "Fish"), pets("Dog", "Cat", "Fish"), "Dog for what was models.Cat"),
    "lists": (pets("Cat", "Fish", wrap=listed), pets("Fish", "Cat", wrap=listed), "what was list["),
    "optional": (receiving(obj("a", a=TEXT)), receiving(obj(a=TEXT)), "could now give Unset"),
    "required": (sending(obj(a=TEXT)), sending(obj("a", a=TEXT)), "A.a: would be required"),
    "new field": (sending(obj(a=TEXT)), sending(obj("b", a=TEXT, b=TEXT)), "new, and required"),
    "tag": (*(sending(obj("v", v={"const": v})) for v in "12"), "default is '1', and would be '2'"),
    "value": (*(api(parameters=query({"enum": v})) for v in (["a", "b"], ["a"])), "Literal['b']"),
    "moved": (api("/a"), api("/b"), "its route is POST /a, and would be POST /b"),
    "swapped": (api("/{a}/{b}"), api("/{b}/{a}"), "would be POST /{b}/{a}"),
    "host": (at("https://a.test"), at("https://b.test"), "would call https://b.test"),
    "first host": (at("https://a.test"), at("https://b.test", "https://a.test"), "keeps https://a"),
    "key": (secured(k=KEY), secured(k=KEY | {"name": "X-Other"}), "would go as header x-other"),
    "token": (*(secured(o=oauth(f"https://{h}.test")) for h in "ab"), "tokens from https://b.test"),
    "paging": (marked(), marked(offset=INTEGER), "another way (style offset"),
    "retries": (api(), api(**{"x-toolwire-idempotent": True}), "would be sent again"),
    "error": (
        *(api(responses={"200": {}, "404": content(one)}) for one in (ANYTHING, obj(a=TEXT))),
        "detail of error 404: could now give",
    ),
}
HARMLESS = {
    "limits": (receiving(obj(a=TEXT | {"maxLength": 1})), receiving(obj(a=TEXT))),
    "new field": (receiving(obj(a=TEXT)), receiving(obj("b", a=TEXT, b=obj(c=TEXT)))),
    "new value": (receiving(obj(a={"enum": ["a", "b"]})), receiving(obj(a={"enum": ["c", "a"]}))),
    "new variant": (receiving(variants("a", "b")), receiving(variants("c", "b", "a"))),
    "distinct variants": (pets("Cat", "Fish", "Robot"), pets("Robot", "Fish", "Cat", "Dog")),
    "looser request": (sending(obj("a", a=INTEGER)), sending(obj(a={"type": ["number", "null"]}))),
    "parameter": (api(), api(parameters=query(), deprecated=True, operationId="other")),
    "placeholder": (api("/{a}/{b}"), api("/{a}/{c}")),
    "scheme": (secured(k=KEY), secured(o=oauth("/token"), k=KEY)),
    "server": (at("https://a.test"), at("https://a.test", "https://b.test")),
}


@pytest.mark.parametrize("name", BREAKS)
def test_a_break_is_named(diff, name):
    old, new, message = BREAKS[name]
    [line] = diff(old, new)
    assert message in line
    assert (run("generate"), diff(None, new)) == (0, [])


def test_two_statuses_that_swap_types_are_named(diff):
    def replying(ok, created):
        schemas = {"A": obj("a", a=TEXT), "B": obj("b", b=TEXT)}
        return api(
            schemas=schemas, responses={"200": content(ref(ok)), "201": content(ref(created))}
        )

    assert diff(replying("A", "B"), replying("B", "A")) == [
        "client.call, reply 200: could now give models.B",
        "client.call, reply 201: could now give models.A",
    ]


@pytest.mark.parametrize("name", HARMLESS)
def test_what_no_program_would_notice_is_no_break(diff, name):
    assert diff(*HARMLESS[name]) == []


def test_only_the_targets_operations_count_and_its_overlays_apply(diff, tmp_path):
    def spec(*names, reply=TEXT):
        one = {"responses": {"200": content(reply)}}
        return document(paths={f"/{n}": {"get": one | {"operationId": n}} for n in names})

    action = {"target": "$..schema", "update": TEXT}
    save(tmp_path / "fix.json", {"overlay": "1.0.0", "actions": [action]})
    settings = 'operations = ["a"]\noverlays = ["fix.json"]'
    assert diff(spec("a", "b"), spec("a", reply=INTEGER), settings) == []
    assert diff(None, spec("b"), settings) == ["client.a: the method would go"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_reviewed_break_can_be_accepted_but_not_the_next_one(diff, tmp_path, encoding):
    [line] = diff(api("/a"), api("/b"))
    (tmp_path / "ok.txt").write_text(f"# We follow the move.\r\n\r\n    {line}\r\n", encoding)
    assert diff(None, api("/b"), 'accepted-breaks = "ok.txt"') == []
    assert len(diff(None, api("/c"), 'accepted-breaks = "ok.txt"')) == 1


def test_a_released_package_is_compared_without_its_document(diff, tmp_path):
    spec = restored("second_format", tmp_path)
    settings = "tools = true\ngroup-by-tag = true\nrich-formats = true"
    assert diff(None, spec, settings) == []
    del spec["components"]["schemas"]["Job"]["properties"]["key"]
    assert diff(None, spec, settings) == ["models.Job.key: the field would go"]


async def test_a_released_package_keeps_its_requests(tmp_path, server):
    spec = restored("second_format", tmp_path)
    spec["servers"].insert(0, {"url": "https://other.example"})
    put = spec["paths"].pop("/jobs/{id}")["put"]
    put["requestBody"]["content"]["application/json"] = {"schema": obj(note=TEXT)}
    spec["paths"]["/{queue}/jobs/{id}"] = {"put": put}
    package = built(tmp_path, spec)
    async with package.Client(server.url) as client:
        await client.attach("7", "q", body={"note": "a"})
    assert server.last.target == "/q/jobs/7"
    assert server.last.headers["content-type"].startswith("multipart/form-data")
    assert "The server is https://jobs.example" in package.Client.__doc__


async def test_a_new_media_type_carries_only_what_the_old_one_cannot(tmp_path, server):
    built(tmp_path, sending(obj(a=TEXT)))
    new = sending(obj(a=TEXT))
    new["paths"]["/a"]["post"]["requestBody"]["content"] |= {
        "application/json-patch+json": {"schema": {"items": ANYTHING}},
        "application/strategic-merge-patch+json": {"schema": ref("A")},
        "image/png": {},
    }
    async with built(tmp_path, new).Client(server.url) as client:
        for body in ({"a": "1"}, [{"op": "remove"}], b"\x89PNG"):
            await client.call(body=body)
    types = [request.headers["content-type"] for request in server.requests]
    assert types == ["application/json", "application/json-patch+json", "image/png"]


def test_the_command_line_keeps_overlays_and_the_selection(tmp_path, capsys):
    spec = document(paths={f"/{name}": {"get": {"operationId": name}} for name in "ab"})
    action = {"target": "$.paths['/a'].get", "update": {"summary": "Corrected."}}
    overlay = save(tmp_path / "fix.json", {"overlay": "1.0.0", "actions": [action]})
    built(tmp_path, spec, "--overlay", overlay, "--operation", "a")
    client = built(tmp_path, spec).Client
    assert "Corrected." in client.a.__doc__ and not hasattr(client, "b")
    assert json.loads((tmp_path / "api/toolwire-codegen.json").read_text())["inputs"][
        "overlays"
    ] == ["../fix.json"]
    overlay.unlink()
    assert run("generate", tmp_path / "spec.yaml", "--out", tmp_path / "api") == 2
    assert "fix.json, which is not there" in capsys.readouterr().err
    client = built(tmp_path, spec, "--no-overlay", "--operation", "*").Client
    assert "Corrected." not in client.a.__doc__ and hasattr(client, "b")


def test_generate_prints_what_it_removed(tmp_path, capsys):
    old = api(schemas={"A": obj(a=TEXT, b=TEXT), "B": obj(a=TEXT)}, parameters=query())
    old["paths"]["/gone"] = {"get": {"parameters": query()}}
    built(tmp_path, old)
    built(tmp_path, api(schemas={"A": obj(a=TEXT)}))
    removed = re.findall("removed (.*)", capsys.readouterr().out)
    assert removed == ["client.call(q=)", "client.get_gone", "models.A.b", "models.B"]


@pytest.mark.parametrize(
    ("path", "sent"),
    [
        ("/users/{user}/teams/{team}", "/users/U/teams/T"),
        ("/members/{userId}/{team_id}", "/members/U/T"),
        ("/users/{login}/teams/{slug}", "/users/U/teams/T"),
        ("/teams/{a}/users/{b}", "/teams/T/users/U"),
    ],
)
async def test_an_argument_follows_its_placeholder(tmp_path, server, path, sent):
    built(tmp_path, api("/teams/{team}/users/{user}"))
    async with built(tmp_path, api(path)).Client(server.url) as client:
        await client.call("T", "U")
        await client.call(user="U", team="T")
    assert [request.target for request in server.requests] == [sent, sent]


def test_a_placeholder_that_cannot_be_recognised_is_a_new_parameter(diff):
    lines = diff(api("/a/{team}/{user}"), api("/b/{x}/{y}"))
    assert "client.call(team=): the parameter would go" in lines
