"""Nothing inside a frozen value can be edited, and it still behaves as dicts and lists do."""

import copy
import json
import operator
import pickle

import pytest
from attrs import asdict, evolve
from attrs.exceptions import FrozenInstanceError

import toolwire as tw
from toolwire.wire import anthropic_messages


def data():
    return {"type": "object", "items": [{"a": 1}, 2], "pair": ({"b": None},)}


HOLDERS = {
    "arguments": lambda d: tw.ToolCall("1", "f", d),
    "data": lambda d: tw.Citation(data=d),
    "replay.data": lambda d: tw.Text("", replay=tw.Replay("p", "chat", d)),
    "input_schema": lambda d: tw.ToolDefinition("f", None, d),
    "spec": tw.HostedTool,
    "shape": tw.Output,
    "output": lambda d: tw.Request("Hi", output=d),
    "extra_body": lambda d: tw.Request("Hi", extra_body=d),
}
COPIES = [evolve, copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]
CALL = tw.ToolCall("1", "f", {"items": [{"a": 1}, 2]})


@pytest.mark.parametrize("path", HOLDERS)
@pytest.mark.parametrize("copied", COPIES)
def test_a_value_and_its_copies_cannot_be_changed(path, copied):
    given = data()
    value = HOLDERS[path](given)
    given["items"][0]["a"] = 2
    held = operator.attrgetter(path)(copied(value))
    assert copied(value) == value and held["items"] == data()["items"]
    for inner in (held, held["items"], held["items"][0], held["pair"][0]):
        with pytest.raises(TypeError, match=r"read-only.*copy\.deepcopy.*with_arguments"):
            inner[0] = 1


@pytest.mark.parametrize(
    "edit",
    [
        *("del d['items']", "d |= {'a': 1}", "d.clear()", "d.pop('items')", "d.popitem()"),
        *("d.setdefault('a')", "d.update(a=1)", "del s[0]", "s += [1]", "s *= 2", "s[:] = []"),
        *("s.append(1)", "s.clear()", "s.extend([1])", "s.insert(0, 1)", "s.pop()"),
        *("s.remove(2)", "s.reverse()", "s.sort(key=str)"),
    ],
)
def test_every_kind_of_edit_is_refused(edit):
    with pytest.raises(TypeError, match="read-only"):
        exec(edit, {"d": CALL.arguments, "s": CALL.arguments["items"]})


def test_they_print_and_serialise_as_dicts_and_lists():
    plain = {"items": [{"a": 1}, 2]}
    assert repr(CALL.arguments) == repr(plain) and json.dumps(CALL.arguments) == json.dumps(plain)
    assert asdict(CALL)["arguments"] == plain
    assert CALL.with_arguments(CALL.arguments | {"items": []}).raw_arguments == '{"items":[]}'


@pytest.mark.parametrize(
    "copied", [*COPIES[2:], lambda _: tw.to_json(CALL)["arguments"]], ids=["deep", "pickle", "json"]
)
def test_a_copy_of_the_dict_is_plain_and_editable(copied):
    mine = copied(CALL.arguments)
    assert (type(mine), type(mine["items"])) == (dict, list)
    mine["items"][0]["a"] = 2
    assert CALL.arguments["items"][0] == {"a": 1}


def test_a_generated_model_in_a_tool_is_kept_as_json():
    hint = anthropic_messages.CacheControl(ttl="1h")
    hosted = tw.HostedTool({"type": "search", "cache_control": hint})
    tool = tw.FreeformTool("f", options={"messages": {"cache_control": hint}})
    hint.ttl = "5m"
    assert hosted.spec["cache_control"]["ttl"] == "1h"
    assert tool.options["messages"]["cache_control"]["ttl"] == "1h"


def test_arguments_that_contain_themselves_are_refused():
    loop = {}
    loop["self"] = [loop]
    with pytest.raises(tw.RequestError, match="JSON"):
        tw.ToolCall("1", "f", loop)


def test_a_changed_state_is_frozen_and_of_its_own_class():
    state = tw.RunState("Hi")
    stopped = state.stop()
    assert type(stopped) is tw.RunState
    assert stopped == evolve(state, stop_reason="stopped", halted=True) != state
    with pytest.raises(FrozenInstanceError):
        stopped.halted = False
