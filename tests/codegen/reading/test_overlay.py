"""Overlays."""

import pytest

from tests.codegen.support import SPECS, built, run, save
from toolwire.runtime import unstructure
from toolwire_codegen.reading.load import load

SPEC = """
openapi: 3.1.0
tags: [{name: a}, {name: b}, {name: c}, {name: b}]
info: {title: Old, version: 1}
x-one: &shared {list: [1], text: a}
x-two: *shared
"""


def overlay(tmp_path, *actions):
    return save(tmp_path / "overlay.json", {"overlay": "1.0.0", "actions": actions})


def applied(tmp_path, *actions):
    return load(save(tmp_path / "spec.yaml", SPEC), [overlay(tmp_path, *actions)]).root.value


def test_update_merges_objects_and_appends_to_lists(tmp_path):
    data = applied(
        tmp_path,
        {"target": "$['x-one']", "update": {"list": [2], "text": "b", "new": {}}},
        {"target": "$['x-one'].new", "update": {"made": "by the action before"}},
        {"target": "$.tags", "update": {"name": "d"}},
        {"target": "$.info.title", "update": "New"},
    )
    assert data["x-one"] == {"list": [1, 2], "text": "b", "new": {"made": "by the action before"}}
    assert data["x-two"] == {"list": [1], "text": "a"}
    assert (data["tags"][-1], data["info"]["title"]) == ({"name": "d"}, "New")


def test_remove_takes_out_every_match(tmp_path):
    data = applied(
        tmp_path,
        {"target": "$.tags[?@.name != 'c']", "remove": True},
        {"target": "$..text", "remove": True},
    )
    assert (data["tags"], data["x-two"]) == ([{"name": "c"}], {"list": [1]})


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ({"target": "$.paths['/moved']", "update": {}}, "$.paths['/moved'] matches nothing"),
        ({"target": "$.tags[?@.name == 'z']", "remove": True}, "matches nothing"),
        ({"target": "$.tags[", "remove": True}, "not valid JSONPath"),
        ({"target": "$.info"}, "needs `update`"),
        ({"target": "$.info", "update": [1]}, "`update` must be one"),
        ({"target": "$", "remove": True}, "whole document"),
        ({"update": {}}, "needs a `target`"),
    ],
)
def test_an_action_that_cannot_apply_is_an_error(tmp_path, capsys, action, message):
    spec = save(tmp_path / "spec.yaml", SPEC)
    fixes = overlay(tmp_path, {"target": "$", "update": {}}, action)
    assert run("generate", spec, "--out", tmp_path / "out", "--overlay", fixes) == 2
    error = capsys.readouterr().err
    assert "overlay.json#/actions/1: " in error
    assert message in error


def test_an_overlay_corrects_the_generated_models(tmp_path):
    text = """
overlay: 1.0.0
actions:
  - target: $.components.schemas.Item.required[?@ == 'unitPrice']
    remove: yes
  - target: $.paths['/items/{item_id}'].get.responses['200']
    update: {description: Its key is a number in the document.}
  - target: $.components.schemas.Item.properties
    update: {inStock: {type: boolean}}
"""
    fixes = save(tmp_path / "fixes.yaml", text)
    api = built(tmp_path, SPECS / "shop.yaml", "--overlay", fixes, "--operation", "getItem")
    assert unstructure(api.models.Item(name="a", in_stock=True)) == {"name": "a", "inStock": True}
