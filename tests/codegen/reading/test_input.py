"""Documents as people save them, documents in several files, and what is refused."""

import json

import pytest

from tests.codegen.support import SPECS, built, content, document, obj, ref, run, save
from toolwire.runtime import structure

HEAD = "openapi: 3.1.0\ninfo: {title: T, version: 1}\n"
TEXT = {"type": "string"}


def refusal(tmp_path, capsys, spec, name="spec.yaml"):
    path = tmp_path / name
    path.write_bytes(spec) if isinstance(spec, bytes) else save(path, spec)
    assert run("generate", path, "--out", tmp_path / "out") == 2
    assert not (tmp_path / "out").exists()
    (line,) = capsys.readouterr().err.splitlines()
    return line


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings_change_nothing(tmp_path, capsys, encoding, newline):
    plain = SPECS / "awkward.yaml"
    text = plain.read_text(encoding="utf-8").replace("\n", newline)
    (tmp_path / "spec.yaml").write_bytes(text.encode(encoding))
    assert run("diff", plain, tmp_path / "spec.yaml") == 0
    assert capsys.readouterr().out == "No changes.\n"


def test_yaml_anchors_and_merge_keys_mean_what_their_json_does(tmp_path, capsys):
    text = """
paths:
  /a:
    get:
      parameters:
        - &first {name: 1, in: query, required: yes, schema: {type: string, enum: [NO, 1e3]}}
        - {<<: *first, name: b, required: False}
      responses: {200: {}}
"""
    first = {"name": "1", "in": "query", "required": True, "schema": TEXT | {"enum": ["NO", "1e3"]}}
    operation = {"parameters": [first, first | {"name": "b", "required": False}]}
    same = document(paths={"/a": {"get": operation | {"responses": {"200": {}}}}})
    (tmp_path / "b.json").write_bytes(json.dumps(same, indent="\t").encode("utf-16"))
    assert run("diff", save(tmp_path / "a.yaml", HEAD + text), tmp_path / "b.json") == 0
    assert capsys.readouterr().out == "No changes.\n"


def test_a_repeated_key_is_reported(tmp_path, capsys):
    text = HEAD + "components:\n  schemas:\n    A: {type: string}\n    A: {type: integer}\n"
    assert built(tmp_path, text).models.A is int
    assert "spec.yaml:6:22: skipped: all but the last value" in capsys.readouterr().out


def test_references_into_other_files(tmp_path):
    save(
        tmp_path / "parts/pet.yaml", obj(owner={"$ref": "../common.json#/Owner"}, me={"$ref": "#"})
    )
    owner = obj(home={"$ref": "#/Home"}, tag={"$ref": "spec.yaml#/components/schemas/Tag"})
    save(
        tmp_path / "common.json",
        {"Owner": owner, "Home": obj(city={"$ref": "#town"})}
        | {"town": TEXT | {"$anchor": "town"}},
    )
    reply = content({"$ref": "pet.yaml"})
    save(tmp_path / "parts/a b.yaml", {"get": {"operationId": "pet", "responses": {"200": reply}}})
    schemas = {"Animal": {"$ref": "./parts/pet.yaml"}, "Tag": obj(a=TEXT)}
    api = built(tmp_path, document(schemas, {"/pet": {"$ref": "parts/a%20b.yaml"}}))
    models = api.models
    pet = structure({"owner": {"home": {"city": "x"}, "tag": {}}, "me": {}}, models.Animal)
    assert pet.owner == models.Owner(home=models.Home(city="x"), tag=models.Tag())
    assert pet.me == models.Animal()
    assert api.Client.pet.__annotations__["return"] == "models.Animal"


def test_a_reference_stays_in_the_documents_directory_unless_allowed(tmp_path, capsys):
    outside = save(tmp_path / "outside.yaml", obj(a=TEXT))
    inner = tmp_path / "inner"
    inner.mkdir()
    (inner / "link.yaml").symlink_to(outside)
    for name in ("../outside.yaml", str(outside), "link.yaml"):
        spec = document({"A": {"$ref": name}})
        assert "--ref-root" in refusal(inner, capsys, spec)
    assert built(inner, spec, "--ref-root", tmp_path).models.A(a="x").a == "x"


async def test_a_remote_reference_is_never_fetched(tmp_path, capsys, server):
    line = refusal(tmp_path, capsys, document({"A": obj(a={"$ref": f"{server.url}/a.json"})}))
    assert "#/components/schemas/A/properties/a" in line
    assert "remote reference" in line
    assert not server.requests


def _bomb():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    return HEAD + "a0: &a0 [x]\n" + "\n".join(levels)


def _combinations():
    def level(n):
        branches = [{"allOf": [obj(**{f"{key}{n}": TEXT}), ref(f"L{n + 1}")]} for key in "ab"]
        return obj(x=TEXT) | {"oneOf": branches}

    return document({f"L{n}": level(n) for n in range(40)} | {"L40": obj(x=TEXT)})


REFUSED = {
    "swagger": ('swagger: "1.2"', "#/swagger: version 1.2 is not supported"),
    "discovery": ({"kind": "discovery#restDescription"}, "#/kind: this is a Google discovery"),
    "version": ("openapi: 4.0.0", "#/openapi: version 4.0.0"),
    "overlay": ("overlay: 1.0.0", "--overlay"),
    "other": ({"name": "package"}, "no `openapi` key"),
    "empty": ("", "is empty"),
    "html": ("<html></html>", "holds no object"),
    "yaml": (HEAD + "paths:\n  /a: [\n", "spec.yaml:5:1: not valid YAML"),
    "tab": (HEAD + "paths:\n\t/a: {}", "There is a tab here."),
    "control": (HEAD + "a: \x01", "spec.yaml:3: YAML does not allow the character U+0001"),
    "latin-1": (HEAD.encode() + b"a: caf\xe9", "spec.yaml:3: not valid utf-8"),
    "two": (HEAD + "---\n" + HEAD, "holds 2 YAML documents"),
    "key": (HEAD + "paths:\n  {id}: {}", "a key must be text"),
    "paths": (HEAD + "paths: [a]", "#/paths: expected an object"),
    "circle": (document(paths={"/a": {"$ref": "#/paths/~1a"}}), "go round in a circle"),
    "escape": (document({"\x1b[2J": {"$ref": "../b.yaml"}}), "schemas/\\x1b[2J"),
    "deep yaml": (HEAD + "a: " + "[" * 100_000, "nested deeper than the limit of 128"),
    "deep json": ('{"a":' * 200 + "1" + "}" * 200, "nested deeper than the limit of 128"),
    "deeper json": ("[" * 100_000, "nested deeper than the limit of 128"),
    "aliases": (_bomb(), "aliases expand past the limit"),
    "own alias": (HEAD + "a: &a [*a]", "or is inside it"),
    "combinations": (_combinations(), "combine past the limit"),
}


@pytest.mark.parametrize(("spec", "message"), REFUSED.values(), ids=REFUSED)
def test_bad_input_gets_one_message_with_its_place(tmp_path, capsys, spec, message):
    line = refusal(tmp_path, capsys, spec)
    assert line.startswith(f"error: {tmp_path / 'spec.yaml'}")
    assert message in line


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"a": 1,\n}', "trailing comma"), ("// Ours\n{}", "a comment"), ("```json\n{}", "fence")],
)
def test_what_was_left_in_json_is_named(tmp_path, capsys, text, cause):
    assert cause in refusal(tmp_path, capsys, text, "spec.json")


def test_broken_json(tmp_path, capsys):
    assert "spec.json:2:8: not valid JSON" in refusal(tmp_path, capsys, '{\n"a": 1 2}', "spec.json")


def test_a_file_that_is_too_large_or_absent(tmp_path, capsys):
    with (tmp_path / "large.yaml").open("wb") as file:
        file.truncate(65 * 1024 * 1024)
    for name, message in (("large.yaml", "limit of 64 MiB"), ("absent.yaml", "cannot be read")):
        assert run("diff", tmp_path / name, tmp_path / name) == 2
        assert message in capsys.readouterr().err
