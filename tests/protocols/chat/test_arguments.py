"""Tool calls as servers really stream them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.protocols.chat.support import piece, plain, streamed
from tests.support import samples
from toolwire import ToolCallDelta

ANN, BOB = '{"to":"Ann"}', '{"to":"Bob"}'
ONE_CALL = {
    "snapshots": ['{"', '{"to', '{"to":"A', ANN],
    "two snapshots": ['{"to":', ANN],
    "snapshots, resent": ['{"to', '{"to', ANN, ANN],
    "closed snapshots": ['{"to":""}', '{"to":"A"}', ANN],
    "repeated": ['{"to"', ':"Ann"}', ANN],
    "repeated with other spacing": ['{"to"', ':"Ann"}', " ", '{"to": "Ann"}'],
    "repeated in pieces": [ANN, '{"to"', ':"Ann"}'],
    "repeat cut short": [ANN, '{"to"'],
    "placeholder": ["{}", '{"to"', ':"Ann"}'],
    "placeholder in pieces": ["{", "}", ANN],
    "null placeholder": ["null", ANN],
    "placeholder, snapshots": ["{}", "{}", '{"t', '{"to":', ANN],
    "placeholder last": [ANN, "{}"],
    "run together": ["{}" + ANN + ANN],
}


def calls_in(*deltas, finish="tool_calls"):
    """Each call's arguments, and the text of all the delta events."""
    events, response = samples.read("chat", streamed(*deltas, finish=finish))
    text = "".join(event.text for event in events if isinstance(event, ToolCallDelta))
    return [call.arguments for call in response.tool_calls], text


def one_call(texts, named=False):
    first = piece("send", "", index=0, id="a")
    rest = {"name": "send", "id": "a"} if named else {}
    return [first, *(piece(arguments=text, index=0, **rest) for text in texts)]


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("dialect", ONE_CALL)
async def test_each_is_one_call_with_its_final_arguments(read, dialect, named):
    [call] = (await read(streamed(*one_call(ONE_CALL[dialect], named)))).tool_calls
    assert call.arguments == json.loads(call.raw_arguments) == {"to": "Ann"}


@pytest.mark.parametrize("dialect", ["snapshots", "two snapshots", "repeated", "placeholder"])
def test_delta_events_join_into_the_arguments(dialect):
    assert calls_in(*one_call(ONE_CALL[dialect]))[1] == ANN


def test_snapshots_are_emitted_as_they_arrive():
    reader = samples.reader_for("chat")
    for chunk in streamed(*one_call(ONE_CALL["snapshots"][:3]))[:-2]:
        reader.feed(chunk)
    assert [e.text for e in reader.take() if isinstance(e, ToolCallDelta)] == ['{"', 'to":"A']


def test_a_nested_object_is_not_taken_for_a_snapshot():
    assert calls_in(*one_call(['{"a":', '{"a":1}', "}"])) == ([{"a": {"a": 1}}], '{"a":{"a":1}}')


def test_a_restated_call_has_its_last_arguments():
    assert calls_in(*one_call([ANN, BOB], named=True))[0] == [{"to": "Bob"}]


async def test_unrelated_objects_in_one_call_are_not_silently_dropped(read):
    [call] = (await read(streamed(*one_call([ANN, BOB])))).tool_calls
    assert (call.arguments, call.raw_arguments) == (None, ANN + BOB)


@pytest.mark.parametrize("texts", [["{}", '{"to":"A'], ['{"to":"A"}', '{"to":"Ann']])
def test_an_earlier_version_does_not_stand_in_for_a_cut_off_one(texts):
    assert calls_in(*one_call(texts), finish="length")[0] == [None]


@pytest.mark.parametrize("last", [{"id": "a"}, {"index": 0}])
def test_a_repeat_is_known_by_its_id_or_its_index(last):
    deltas = [*one_call(['{"to"', ':"Ann"}']), piece("send", ANN, **last)]
    assert calls_in(*deltas)[0] == [{"to": "Ann"}]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"index": 0, "id": "a"}, {"index": 0, "id": "b"}),
        ({"index": 0, "id": "a"}, {"index": 1, "id": "a"}),
        ({"index": 0}, {"index": 0}),
        ({}, {}),
    ],
)
def test_the_same_call_can_be_made_twice(first, second):
    deltas = piece("send", ANN, **first), piece("send", ANN, **second)
    assert calls_in(*deltas)[0] == [{"to": "Ann"}] * 2


def test_calls_with_no_id_stay_apart_when_the_name_comes_alone():
    deltas = [piece(*args, index=0) for text in (ANN, BOB) for args in (["send"], [None, text])]
    assert calls_in(*deltas)[0] == [{"to": "Ann"}, {"to": "Bob"}]


@pytest.mark.parametrize("nothing", ["null", "[]", " [ ] ", '""', [], {}, None])
async def test_ways_to_write_no_arguments(read, nothing):
    message = {"tool_calls": [{"id": "a", "function": {"name": "f", "arguments": nothing}}]}
    for body in (streamed(message), plain(message)):
        [call] = (await read(body)).tool_calls
        assert (call.arguments, call.raw_arguments) == ({}, "{}")


TRICKY = st.text('{}"a:', max_size=4)
VALUES = st.recursive(
    TRICKY, lambda inner: st.dictionaries(TRICKY, inner, max_size=2), max_leaves=5
)


@given(st.dictionaries(TRICKY, VALUES, max_size=2), st.sets(st.integers(1, 40)), st.booleans())
def test_any_object_survives_any_cuts(value, cuts, named):
    text = json.dumps(value, separators=(",", ":"))
    ends = [*sorted(cut for cut in cuts if cut < len(text)), len(text)]
    deltas = [text[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    for texts in (deltas, [text[:end] for end in ends], ["{}", *deltas], [*deltas, text]):
        assert calls_in(*one_call(texts, named))[0] == [value]
