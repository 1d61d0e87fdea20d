import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwire import DecodeError, LimitError, RequestError
from toolwire.runtime import digits, jsonio

TRICKY = st.text('[]{}"\\a\u2028', max_size=6) | st.just("\ud83d")
VALUES = st.recursive(
    st.none() | st.integers(-(2**80), 2**80) | st.floats(-1e300, 1e300) | TRICKY,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TRICKY, inner, max_size=3),
)


def depth(value):
    children = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth, children), default=0) if isinstance(value, dict | list) else 0


@given(VALUES)
def test_values_come_back_exactly(value):
    assert repr(jsonio.loads(jsonio.dumps(value))) == repr(value)


@given(VALUES)
def test_depth_is_measured_exactly(value):
    text = json.dumps([[value]])
    assert jsonio.loads(text, depth(value) + 2) == [[value]]
    with pytest.raises(LimitError):
        jsonio.loads(text, depth(value) + 1)


@pytest.mark.parametrize("text", [b"NaN", b"1e999", b'"\xff"', b"{", b"", b"9" * 5000])
def test_what_cannot_be_read_unchanged_is_refused(text):
    with pytest.raises(DecodeError):
        jsonio.loads(text)


def test_what_is_not_json_is_not_written():
    with pytest.raises(RequestError, match="set"):
        jsonio.dumps({"a": {1}})


@pytest.mark.parametrize("always", [True, False])
def test_a_number_with_its_own_digits_adds_no_depth(always):
    text = b'{"a":[0.10000000000000000000001],"padding":"%s"}' % (b"x" * 20)
    assert digits.dumps(digits.loads(text, 2, always=always)) == text
    with pytest.raises(LimitError):
        digits.loads(text, 1, always=always)
