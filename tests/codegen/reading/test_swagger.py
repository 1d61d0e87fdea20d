"""Swagger 2, read directly."""

import json

import pytest
import yaml

from tests.codegen.support import SPECS, built, parts, run, save
from toolwire.runtime import File, OAuth2

SWAGGER = SPECS / "swagger.yaml"


@pytest.fixture
async def client(package, server):
    async with package(SWAGGER).Client(server.url, api_key="k") as client:
        yield client


async def test_parameters_follow_their_collection_format(client, server):
    both = ["a", "b"]
    await client.list_pets(csv=both, multi=both, ssv=both, tsv=both, x_pipes=both, page=2)
    assert server.last.target == "/pets?csv=a,b&multi=a&multi=b&ssv=a%20b&tsv=a%09b&page=2"
    assert (server.last.headers["x-pipes"], server.last.headers["x-key"]) == ("a|b", "k")


async def test_inner_arrays_follow_their_own_collection_format(tmp_path, server):
    def grid(name, place, outer, inner):
        row = {"type": "array", "items": {"type": "string"}, "collectionFormat": inner}
        return {"name": name, "in": place, "type": "array", "collectionFormat": outer, "items": row}

    listed = [grid("p", "path", "csv", "ssv"), grid("q", "query", "pipes", None)]
    listed += [grid("h", "header", "csv", "pipes"), grid("f", "formData", "multi", "tsv")]
    forms = ["application/x-www-form-urlencoded", "multipart/form-data"]
    post = {"operationId": "send", "consumes": forms, "parameters": listed, "responses": {}}
    api = built(tmp_path, {"swagger": "2.0", "paths": {"/{p}": {"post": post}}})
    rows = [["a", "b"], ["c"]]
    async with api.Client(server.url) as client:
        await client.send(rows, q=rows, h=rows, body={"f": rows})
        assert (server.last.target, server.last.headers["h"]) == ("/a%20b,c?q=a,b%7Cc", "a|b,c")
        assert server.last.body == b"f=a%09b&f=c"
        await client.send(rows, body={"f": rows}, content_type=forms[1])
        assert [part[-1] for part in parts(server.last)] == [b"a\tb", b"c"]


async def test_bodies_replies_and_errors_are_typed(package, client, server):
    api = package(SWAGGER)
    server.reply([{"kind": "Cat", "name": None, "lives": 9}])
    server.reply([])
    cat = api.models.Cat(kind="Cat", name=None, lives=9)
    assert [pet async for pet in client.list_pets_iter()] == [cat]
    server.reply({"reason": "taken"}, 409)
    with pytest.raises(api.ConflictError) as caught:
        await client.add_pet(body=cat)
    assert (caught.value.detail.reason, json.loads(server.last.body)["lives"]) == ("taken", 9)
    assert "The server is https://pets.example/v1," in api.Client.__doc__


async def test_forms_and_files(client, server):
    await client.rename(7, body={"name": "é", "tags": ["a", "b"]})
    assert (server.last.target, server.last.body) == ("/pets/7", b"name=%C3%A9&tags=a,b")
    server.reply(b"PNG", content_type="image/png")
    assert await client.add_photo(7, body={"photo": File("a.png", b"x")}) == b"PNG"
    assert parts(server.last) == [("photo", "a.png", "image/png", b"x")]


async def test_its_other_kinds_of_security(package, server):
    server.reply({"access_token": "dummy-token"})
    for login in ({"api_key": OAuth2("a", "b")}, {"username": "a", "password": "b"}):
        async with package(SWAGGER).Client(server.url, **login) as client:
            await client.rename(7, body={"name": "a"})
    sent = [(one.target, one.headers["authorization"]) for one in server.requests]
    assert sent[1:] == [("/pets/7", "Bearer dummy-token"), ("/pets/7", "Basic YTpi")]


async def test_references_reach_other_files(tmp_path, server):
    body = {"name": "b", "in": "body", "schema": {"$ref": "#/Note"}}
    note = {"type": "object", "properties": {"text": {"type": "string"}}}
    shared = {"Body": body, "Note": note, "Reply": {"schema": {"$ref": "#/Note"}}}
    shared["Ids"] = {"name": "ids", "in": "query", "type": "array", "items": {"type": "integer"}}
    save(tmp_path / "parts/shared.json", shared)
    refer = {name: {"$ref": f"parts/shared.json#/{name}"} for name in shared}
    put = {"parameters": [refer["Body"], refer["Ids"]], "responses": {"200": refer["Reply"]}}
    save(tmp_path / "notes.json", {"put": put})
    api = built(tmp_path, {"swagger": 2.0, "paths": {"/notes": {"$ref": "notes.json"}}})
    server.reply({"text": "b"})
    async with api.Client(server.url) as client:
        assert (await client.put_notes(body=api.models.Note(text="a"), ids=[1, 2])).text == "b"
    assert (server.last.target, server.last.body) == ("/notes?ids=1,2", b'{"text":"a"}')


def test_overlays_tools_and_diff_work_on_it(tmp_path, capsys):
    action = {"target": "$.definitions.Problem.properties", "update": {"code": {"type": "string"}}}
    overlay = save(tmp_path / "fix.json", {"overlay": "1.0.0", "actions": [action]})
    assert built(tmp_path, SWAGGER, "--overlay", overlay, "--tools").models.Problem(code="a")
    changed = yaml.safe_load(SWAGGER.read_text())
    changed["parameters"]["Page"]["required"] = True
    new = save(tmp_path / "new.json", changed)
    assert run("diff", SWAGGER, new, "--package", tmp_path / "api") == 1
    out = capsys.readouterr().out
    assert "query page: now required" in out and "list_pets(page=): would be required" in out
