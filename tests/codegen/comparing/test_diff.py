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


@pytest.mark.parametrize(("url", "path"), [("b.test/v1", "/a/{key}"), ("b.test", "/v1/a/{id}")])
def test_a_new_host_breaks_though_the_path_is_respelt(diff, url, path):
    def at(url, path):
        return document(paths={path: get(operationId="a")}, servers=[{"url": f"https://{url}"}])

    [change] = diff(at("a.test/v1", "/a/{id}"), at(url, path))
    assert (change["kind"], change["breaking"]) == ("server-changed", True)


@pytest.mark.parametrize(("place", "breaks"), [("header", []), ("query", [True])])
def test_the_case_of_a_keys_name_counts_except_in_a_header(diff, place, breaks):
    def keyed(name):
        schemes = {"securitySchemes": {"k": {"type": "apiKey", "in": place, "name": name}}}
        return document(paths={"/a": get()}, components=schemes, security=[{"k": []}])

    assert [change["breaking"] for change in diff(keyed("apikey"), keyed("apiKey"))] == breaks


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
    assert run("diff", old, "--ref-root", tmp_path, new) == 1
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


@pytest.mark.parametrize(
    ("loose", "tight"),
    [
        (TEXT | {"maxLength": 500}, TEXT | {"maxLength": 100}),
        (TEXT | {"minLength": 0}, TEXT | {"minLength": 1}),
        (TEXT, TEXT | {"pattern": "^a"}),
        (TEXT, TEXT | {"format": "uuid"}),
        (INTEGER | {"format": "int64"}, INTEGER | {"format": "int32"}),
        (NUMBER | {"minimum": 0}, NUMBER | {"exclusiveMinimum": 0}),
        (NUMBER | {"maximum": 1}, NUMBER | {"maximum": 1, "exclusiveMaximum": True}),
        (NUMBER | {"multipleOf": 0.1}, NUMBER | {"multipleOf": 0.3}),
        ({"items": TEXT}, {"items": TEXT, "uniqueItems": True}),
        ({"items": TEXT}, {"items": {"allOf": [TEXT, {"maxLength": 3}]}}),
        (
            {"anyOf": [TEXT | {"maxLength": 9}, {"type": "null"}]},
            TEXT | {"maxLength": 3, "nullable": True},
        ),
    ],
)
def test_a_tighter_limit_breaks_requests_and_a_looser_one_responses(diff, loose, tight):
    def judged(old, new):
        changes = diff(echo(obj(a=old)), echo(obj(a=new)))
        return sorted((c["direction"], c["kind"], c["breaking"]) for c in changes)

    kind = "limit-tightened"
    assert judged(loose, tight) == [("request", kind, True), ("response", kind, False)]
    kind = "limit-loosened"
    assert judged(tight, loose) == [("request", kind, False), ("response", kind, True)]


def searching(schema, name="q", responses=None):
    parameters = [{"name": name, "in": "query", "schema": schema}]
    get = {"operationId": "find", "parameters": parameters, "responses": responses or {}}
    return document(paths={"/a": {"get": get}})


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ({"pattern": "a"}, {"pattern": "b"}, [('pattern was "a", and is now "b"', True)]),
        ({"default": 10}, {"default": 20}, [("the default was 10, and is now 20", True)]),
        ({}, {"default": 20}, [("the default was not set, and is now 20", False)]),
        (INTEGER | {"minimum": 1}, INTEGER | {"exclusiveMinimum": 0, "format": "int64"}, []),
    ],
)
def test_a_parameters_limits_and_default_are_compared(diff, old, new, found):
    assert [(c["message"], c["breaking"]) for c in diff(searching(old), searching(new))] == found


@pytest.mark.parametrize(("remains", "breaks"), [("200", False), ("204", True)])
def test_a_removed_success_breaks_only_if_its_body_goes_with_it(diff, remains, breaks):
    both = {"200": content(TEXT), "204": {}}
    old, new = (searching(TEXT, responses=r) for r in (both, {remains: both[remains]}))
    assert [(c["kind"], c["breaking"]) for c in diff(old, new)] == [("response-removed", breaks)]


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        (
            echo(obj(a=TEXT)),
            echo(obj(a=TEXT), "Item"),
            {"models.Thing": "models.Item has"},
        ),
        (echo(obj(aB=TEXT)), echo(obj(a_b=TEXT, aB=TEXT)), {}),
        (echo(obj(a=TEXT, b=TEXT)), echo(obj(a=TEXT)), {"models.Thing.b": "the field would go"}),
        (echo(one_of("a")), echo(one_of("a", "b")), {}),
        (echo(obj(a=TEXT)), echo(TEXT), {"models.Thing": "would be an alias"}),
        (searching(TEXT), document(), {"client.find": "the method would go"}),
        (searching(TEXT, "aB"), searching(TEXT, "a_b"), {"client.find(a_b=)": "for query a_b"}),
    ],
)
def test_with_a_package_the_names_that_it_would_lose_are_listed(
    tmp_path, capsys, diff, old, new, lost
):
    assert run("generate", save(tmp_path / "old.json", old), "--out", tmp_path / "api") == 0
    capsys.readouterr()
    changes = diff(old, new, "--package", tmp_path / "api")
    found = {c["subject"]: c["message"] for c in changes if c["direction"] == "python"}
    assert found.keys() == lost.keys()
    assert all(text in found[name] for name, text in lost.items())


def test_the_package_of_a_target_is_found_by_its_document(tmp_path, monkeypatch, capsys, diff):
    monkeypatch.chdir(tmp_path)
    old = echo(obj(a=TEXT))
    save(tmp_path / "old.json", old)
    target = '[tool.toolwire-codegen.targets.a]\nspec = "old.json"\nout = "api"'
    save(tmp_path / "pyproject.toml", target)
    assert run("generate") == 0
    capsys.readouterr()
    assert [c["subject"] for c in diff(old, echo(obj(a=TEXT), "Item"))] == ["models.Thing"]
