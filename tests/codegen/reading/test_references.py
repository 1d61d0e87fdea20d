"""Dangling references, and overlays on a document that is in several files."""

import json

import pytest

from tests.codegen.support import built, content, document, obj, ref, run, save
from toolwire.runtime import structure

TEXT = {"type": "string"}
GONE = {"$ref": "#/components/gone"}


def test_a_dangling_reference_costs_only_what_uses_it_and_all_are_listed(tmp_path, capsys):
    operations = {
        "body": {"requestBody": GONE},
        "parameter": {"parameters": [GONE]},
        "reply": {"responses": {"200": GONE}},
        "error": {"responses": {"200": content(ref("Pet")), "404": GONE}},
        "schema": {"responses": {"200": content(GONE)}},
    }
    paths = {f"/{name}": {"put": one | {"operationId": name}} for name, one in operations.items()}
    schemas = {
        "Pet": obj(name=TEXT, owner={"$ref": "owner.yaml"}),
        "Cat": {"allOf": [GONE, ref("Pet")]},
    }
    api = built(tmp_path, document(schemas, paths | {"/item": GONE}), "--tools")
    assert {name for name in vars(api.Client) if name[0] != "_"} == {"error", "schema"}
    cat = structure({"name": "Tom", "owner": [1]}, api.models.Cat)
    assert (cat.name, cat.owner) == ("Tom", [1])
    printed = capsys.readouterr().out
    assert printed.count("'#/components/gone' points to nothing (7 places)") == 1
    assert "  #/components/schemas/Cat/allOf/0\n" in printed
    assert "depends on a dangling reference (3 places)" in printed
    assert "Pet/properties/owner: skipped or typed as Any: the reference 'owner.yaml'" in printed


def test_notes_are_grouped_by_reason_and_the_manifest_has_each(tmp_path, capsys):
    built(tmp_path, document({f"S{n}": {"not": TEXT} for n in range(9)}))
    reason, *places, more, _ = capsys.readouterr().out.splitlines()
    assert reason == "typed as Any: only `not` or `if` describes it (9 places)"
    assert (places[0], len(places), more) == ("  #/components/schemas/S0", 5, "  and 4 more")
    assert len(json.loads((tmp_path / "api/toolwire-codegen.json").read_text())["notes"]) == 9


@pytest.fixture
def overlaid(tmp_path):
    pet = {"$ref": "pet.json"}
    save(tmp_path / "pet.json", obj("name", "age", name=TEXT, age=TEXT, mother=pet, father=pet))
    save(tmp_path / "get.json", {"operationId": "old", "responses": {"200": content(pet)}})
    spec = document({"Pet": pet}, {"/pet": {"get": {"$ref": "get.json"}}})

    def overlaid(*actions):
        overlay = save(tmp_path / "fixes.json", {"overlay": "1.0.0", "actions": actions})
        return built(tmp_path, spec, "--overlay", overlay)

    return overlaid


@pytest.mark.parametrize(
    "pet",
    [
        "$.components.schemas.Pet",
        "$.paths['/pet'].get.responses['200'].content.*.schema",
        "$..[?@.properties.mother]",
    ],
)
def test_an_overlay_follows_references_into_other_files(tmp_path, overlaid, pet):
    api = overlaid(
        {"target": f"{pet}.required[?@ == 'age']", "remove": True},
        {"target": f"{pet}.properties.age.type", "update": "integer"},
        {"target": pet, "update": {"properties": {"colour": TEXT}}},
        {"target": "$.paths.*.get", "update": {"operationId": "new"}},
    )
    hints = api.models.Pet.__annotations__
    assert (hints["name"], hints["age"], hints["colour"]) == ("str", "int | Unset", "str | Unset")
    assert api.Client.new.__annotations__["return"] == "models.Pet"
    assert "colour" not in (tmp_path / "pet.json").read_text()


def test_a_keyword_set_beside_a_schemas_reference_applies_to_that_use(overlaid):
    api = overlaid(
        {"target": "$.components.schemas.Pet.properties.mother", "update": {"nullable": True}}
    )
    hints = api.models.Pet.__annotations__
    assert (hints["mother"], hints["father"]) == ("Pet | Unset | None", "Pet | Unset")


def test_what_several_references_reach_is_changed_once(overlaid):
    target = "$.components.schemas.Pet.properties['mother','father'].required[0]"
    hints = overlaid({"target": target, "remove": True}).models.Pet.__annotations__
    assert (hints["name"], hints["age"]) == ("str | Unset", "str")


def test_an_overlay_does_not_reach_outside_the_documents_directory(tmp_path, capsys):
    save(tmp_path / "outside.json", obj(a=TEXT))
    spec = save(tmp_path / "in/spec.json", document({"A": {"$ref": "../outside.json"}}))
    action = {"target": "$.components.schemas.A.properties", "remove": True}
    overlay = save(tmp_path / "fixes.json", {"overlay": "1.0.0", "actions": [action]})
    assert run("generate", spec, "--out", tmp_path / "api", "--overlay", overlay) == 2
    assert "matches nothing" in capsys.readouterr().err
