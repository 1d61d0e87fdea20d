import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwire.calls.partial_json import PartialJson

TEXT = st.text('a"\\\n/é😀{,', max_size=6)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=12,
)


def is_beginning(part, whole):
    if isinstance(part, dict):
        return all(key in whole and is_beginning(item, whole[key]) for key, item in part.items())
    if isinstance(part, list):
        return len(part) <= len(whole) and all(map(is_beginning, part, whole))
    return whole.startswith(part) if isinstance(part, str) else part == whole


@given(VALUES, st.booleans(), st.sampled_from([None, 1]), st.integers(1, 7))
def test_every_state_is_a_beginning_of_the_whole(value, escaped, indent, size):
    text = json.dumps([value], ensure_ascii=escaped, indent=indent)
    parser, roots = PartialJson(), set()
    for start in range(0, len(text), size):
        before = copy.deepcopy(parser.value)
        assert parser.feed(text[start : start + size]) == (parser.value != before)
        assert is_beginning(parser.value, [value])
        roots.add(id(parser.value))
    assert parser.value == [value]
    assert len(roots) == 1


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("", None),
        ('{"na', {}),
        ('{"n": 12', {}),
        ('{"n": 12 ', {"n": 12}),
        ('{"a": [tru', {"a": []}),
        ('{"a": "x\\u00', {"a": "x"}),
        ('["x\\ud83d', ["x"]),
        ('["\\ud83d"', ["\ud83d"]),
        ('["a\\qb", 1]', ["a"]),
        ("[1, oops, 2]", [1]),
        ("[1, NaN, 2]", [1]),
        ("[1] [2]", [1]),
        ("[" + "9" * 5000 + "]", []),
        ("Sorry, no.", None),
    ],
    ids=lambda item: ascii(item)[:20],
)
def test_what_is_unfinished_or_junk_is_not_shown(text, value):
    for pieces in ([text], text):
        parser = PartialJson()
        for piece in pieces:
            parser.feed(piece)
        assert parser.value == value


@given(st.lists(st.text('{}[]",:\\u1d8e- t\ud83d\x00', max_size=5), max_size=12))
def test_junk_gives_the_same_value_however_it_is_cut(pieces):
    cut, whole = PartialJson(), PartialJson()
    for piece in pieces:
        cut.feed(piece)
    whole.feed("".join(pieces))
    assert cut.value == whole.value


def test_depth_is_bounded():
    parser = PartialJson()
    parser.feed("[" * 100_000)
    assert json.dumps(parser.value).count("[") == 200
