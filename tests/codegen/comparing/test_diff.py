"""`diff` and `drift`."""

import json

import pytest

from tests.codegen.support import content, document, obj, ref, run, save

TEXT, INTEGER, NUMBER = {"type": "string"}, {"type": "integer"}, {"type": "number"}


def enum(*values):
    return {"type": "string", "enum": list(values)}


def one_of(*tags, **more):
    return {"oneOf": [obj("type", type={"const": tag}, **more) for tag in tags]}


def echo(schema, name="Thing", **more):
    """A document whose one operation takes and returns `schema`."""
    operation = {"requestBody": content(ref(name)), "responses": {"200": content(ref(name))}}
    return document({name: schema, **more}, {"/things": {"post": operation}})


@pytest.fixture
def diff(tmp_path, capsys):
    def diff(old, new, *options):
        files = save(tmp_path / "old.json", old), save(tmp_path / "new.json", new)
        status = run("diff", *files, "--json", *options)
        report = json.loads(capsys.readouterr().out)
        assert status == report["breaking"] == any(c["breaking"] for c in report["changes"])
        return report["changes"]

    return diff


@pytest.mark.parametrize(
    ("old", "new", "kind", "breaks"),
    [
        (obj(a=TEXT), obj(a=TEXT, b=TEXT), "field-added", ""),
        (obj(a=TEXT), obj("b", a=TEXT, b=TEXT), "field-added", "request"),
        (obj(a=TEXT, b=TEXT), obj(a=TEXT), "field-removed", "request response"),
        (obj(a=TEXT), obj("a", a=TEXT), "field-required", "request"),
        (obj("a", a=TEXT), obj(a=TEXT), "field-optional", "response"),
        (obj(a=TEXT), obj(a=INTEGER), "type-changed", "request response"),
        (obj(a=INTEGER), obj(a=NUMBER), "type-widened", "response"),
        (obj(a=TEXT), obj(a=TEXT | {"nullable": True}), "type-widened", "response"),
        ({"items": {"type": ["string", "null"]}}, {"items": TEXT}, "type-narrowed", "request"),
        (obj(a={}), obj(a=TEXT), "type-specified", "request"),
        (obj(a=TEXT), {"type": "object"}, "type-unspecified", "response"),
        (enum("a", "b"), enum("a"), "value-removed", "request"),
        (enum("a"), enum("a", "b"), "value-added", ""),
        (TEXT, enum("a"), "values-limited", "request"),
        (enum("a"), TEXT, "values-opened", ""),
        (one_of("a", "b"), one_of("b"), "variant-removed", "request"),
        (one_of("a", "b"), one_of("c", "b", "a"), "variant-added", ""),
        (one_of("a", "b", x=TEXT), one_of("b", "a"), "field-removed", "request response"),
    ],
)
def test_a_change_is_judged_by_its_direction(diff, old, new, kind, breaks):
    found = {(c["kind"], c["direction"], c["breaking"]) for c in diff(echo(old), echo(new))}
    assert found == {(kind, way, way in breaks) for way in ("request", "response")}


def test_what_schemas_are_called_and_how_they_are_spelt_is_no_change(diff):
    recursive = {"anyOf": [TEXT, {"type": "array", "items": ref("Json")}]}
    old = obj("a", a=TEXT | {"nullable": True}, b=obj(c=ref("Thing")), d=ref("Json"))
    base = obj("a", a={"anyOf": [TEXT, {"type": "null"}]}, d=ref("Json"))
    new = {"allOf": [ref("Base"), obj(b=ref("B"))], "description": "Reworded."}
    renamed = echo(new, "Renamed", Base=base, B=obj(c=ref("Renamed")), Json=recursive)
    assert diff(echo(old, Json=recursive), renamed) == []


def test_variants_with_one_tag_or_none_are_paired_by_their_keys(diff):
    def message(role, **more):
        return obj("type", "role", type={"const": "message"}, role=enum(role), **more)

    variants = [message("user", text=TEXT), message("bot", text=TEXT), obj("url", url=TEXT)]
    assert diff(echo({"oneOf": variants}), echo({"oneOf": variants[::-1]})) == []


def test_a_read_only_field_is_no_part_of_a_request(diff):
    new = obj("id", a=TEXT, id=TEXT | {"readOnly": True})
    (change,) = diff(echo(obj(a=TEXT)), echo(new))
    assert (change["direction"], change["breaking"]) == ("response", False)


def get(*parameters, **more):
    return {"get": {"parameters": list(parameters), "responses": {"200": content(TEXT)}} | more}


def query(name, **more):
    return {"name": name, "in": "query", "schema": TEXT} | more


@pytest.mark.parametrize(
    ("old", "new", "kind", "breaking"),
    [
        (get(), {}, "operation-removed", True),
        ({}, get(), "operation-added", False),
        (get(operationId="a"), get(operationId="b"), "operation-renamed", False),
        (get(), get(deprecated=True), "operation-deprecated", False),
        (get(), get(query("a")), "parameter-added", False),
        (get(), get(query("a", required=True)), "parameter-added", True),
        (get(query("a")), get(), "parameter-removed", True),
        (get(query("a")), get(query("a", required=True)), "parameter-required", True),
        (get(query("a")), get(query("a", schema=INTEGER)), "type-changed", True),
        (
            get(query("a", schema={"items": TEXT})),
            get(query("a", schema={"items": TEXT}, explode=False)),
            "style-changed",
            True,
        ),
        (get(), get(responses={"200": {}}), "content-removed", True),
        (get(), get(responses={"200": content(TEXT), "429": {}}), "response-added", False),
        (get(), get(security=[{"key": []}]), "security-changed", True),
        (get(security=[{"key": []}]), get(), "security-changed", False),
    ],
)
def test_changes_to_an_operation(diff, old, new, kind, breaking):
    schemes = {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}}
    changes = diff(*(document(paths={"/a": item}, components=schemes) for item in (old, new)))
    assert [(change["kind"], change["breaking"]) for change in changes] == [(kind, breaking)]


def test_placeholders_and_header_case_are_not_on_the_wire(diff):
    old = {"/a/{id}": get(query("X-A") | {"in": "header"}, query("b"), operationId="a")}
    new = {
        "/a/{key}": get(query("x-a") | {"in": "header"}, query("b", explode=False), operationId="a")
    }
    assert diff(document(paths=old), document(paths=new)) == []


def test_only_the_operations_asked_for(diff):
    old = document(paths={"/a": get(operationId="kept"), "/b": get(operationId="gone")})
    new = document(paths={"/a": get(operationId="kept")})
    assert diff(old, new, "--operation", "kept") == []
    assert diff(old, new, "--operation", "gone")[0]["kind"] == "operation-removed"


def test_a_shared_change_is_shown_once_and_as_text(tmp_path, capsys):
    def shop(item):
        reply = {"get": {"responses": {"200": content({"items": ref("Item")})}}}
        return document({"Item": item}, {"/a": reply, "/b": reply})

    old = save(tmp_path / "old.json", shop(obj(**{"na\x1bme": TEXT, "size": enum("s")})))
    new = save(tmp_path / "new.json", shop(obj(size=enum("s", "m", "l"))))
    assert run("diff", old, new) == 1
    assert capsys.readouterr().out.splitlines() == [
        "Compatible changes",
        "  GET /a",
        "    response 200 $[].size: 2 values added: m, l (and in 1 more operation)",
        "",
        "Breaking changes",
        "  GET /a",
        "    response 200 $[].na\\x1bme: field removed (and in 1 more operation)",
        "",
        "1 breaking, 2 compatible.",
    ]


def test_drift_needs_a_reason_for_each_conflict_and_no_more(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    target = 'spec = "ours.json"\nout = "out"\ndrift = "drift.toml"'
    save(tmp_path / "pyproject.toml", f"[tool.toolwire-codegen.targets.a]\n{target}")
    save(tmp_path / "ours.json", echo(obj(colour=TEXT, mode=enum("fast", "fsat"))))
    save(tmp_path / "vendor/api.json", echo(obj(size=TEXT, mode=enum("fast")), "Theirs"))

    def drift(*conflicts):
        exception = f'[[exception]]\nreason = "Why."\nconflicts = {json.dumps(conflicts)}'
        save(tmp_path / "drift.toml", f'document = "api.json"\n{exception}')
        return run("drift", "vendor"), capsys.readouterr().out

    status, out = drift("* Thing.colour: field-removed")
    assert status == 1
    assert '"response Thing.mode: value-removed fsat"' in out
    assert "$.size: field added" in out
    assert "colour" not in out
    assert drift("* Thing.colour: field-removed", "* Thing.mode: *")[0] == 0
    status, out = drift("* Thing.*", "request Thing.gone: field-removed")
    assert status == 1
    assert "no longer conflicts" in out
