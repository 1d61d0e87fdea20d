"""The codec, on models written as the generator writes them."""

from __future__ import annotations

import copy
import json
import pickle
from typing import Any, Literal

import attrs
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwire.errors import DecodeError, LimitError, RequestError
from toolwire.runtime import UNSET, Unknown, Unset, WireModel, structure, structurer, unstructure
from toolwire.runtime.model import LenientModel, model, wire


@model
class Text(WireModel):
    type: Literal["text"] = "text"
    text: str
    max_words: int | Unset | None = wire("maxWords", default=UNSET)
    tone: Literal["dry", "warm"] | str | Unset = UNSET
    weight: float | Unset = UNSET
    strict: bool | Unset = UNSET


@model
class Asked(WireModel):
    type: Literal["message"] | Unset = UNSET
    role: Literal["user"] = "user"
    content: str | list[Item]


@model
class Answered(WireModel):
    type: Literal["message"] = "message"
    role: Literal["assistant"] = "assistant"
    content: list[Text]
    schema: dict[str, Any] | Unset = UNSET
    by_name: dict[str, Text] | Unset = UNSET


@model
class Call(WireModel):
    call: dict[str, Any]
    signature: str | Unset = UNSET


@model
class Image(WireModel):
    image: str
    signature: str | Unset = UNSET


Item = Text | Asked | Answered | Unknown
Part = Call | Image | Unknown

TEXT = {"type": "text", "text": "hi"}


def test_absent_null_and_a_value_are_three_things():
    for data, value in [({}, UNSET), ({"maxWords": None}, None), ({"maxWords": 0}, 0)]:
        text = structure(TEXT | data, Text)
        assert text.max_words is value
        assert unstructure(text) == TEXT | data


def test_unknown_fields_values_and_variants_survive():
    data = [TEXT | {"tone": "new", "later": {"a": [None]}}, {"type": "video", "text": 1}]
    before = copy.deepcopy(data)
    text, video = structure(data, list[Item])
    assert (text.tone, text.extra) == ("new", {"later": {"a": [None]}})
    assert (video, video.type) == (Unknown(data[1]), "<unknown>")
    assert unstructure([text, video]) == data == before


@pytest.mark.parametrize(
    ("data", "hint", "message"),
    [
        (TEXT | {"text": None}, Item, "Text at $.text: expected a string, got null"),
        (TEXT | {"strict": "false"}, Text, "$.strict: expected a boolean, got a string"),
        (TEXT | {"maxWords": 1.9}, Text, "$.maxWords: expected an integer, got a number"),
        (TEXT | {"weight": True}, Text, "got a boolean"),
        ({"type": "text"}, Item, "$.text: this required field is missing"),
        ({"role": "user", "content": [TEXT, TEXT | {"text": 1}]}, Item, "$.content[1].text"),
        ({"content": [], "by_name": {"a\nb": 1}}, Answered, "$.by_name['a\\nb']: expected an obj"),
        ("abc", list[str], "expected an array, got a string"),
        ([1], Part, "expected an object, got an array"),
        (None, str, "expected a string, got null"),
        (True, int, "expected an integer, got a boolean"),
        (TEXT | {"strict": "secret" * 99}, Text, "got a string"),
    ],
)
def test_a_wrong_type_is_named_by_its_path_and_never_shown(data, hint, message):
    with pytest.raises(DecodeError) as caught:
        structure(data, hint)
    assert message in str(caught.value)
    assert "secret" not in f"{caught.value} {caught.value!r}"
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_json_has_one_kind_of_number():
    text = structure(TEXT | {"maxWords": 2.0, "weight": 1}, Text)
    assert (repr(text.max_words), repr(text.weight)) == ("2", "1")


@pytest.mark.parametrize(
    ("data", "hint", "expected"),
    [
        ({"type": "message", "role": "assistant", "content": [TEXT]}, Item, Answered),
        ({"type": "message", "role": "user", "content": [TEXT]}, Item, Asked),
        ({"role": "user", "content": "hi"}, Item, Asked),
        ({"type": "message", "role": "critic", "content": "hi"}, Item, Unknown),
        ({"type": ["text"]}, Item, Unknown),
        ({}, Item, Unknown),
        ({"image": "x", "signature": "s"}, Part, Image),
        ({"call": {}, "new": 1}, Part, Call),
        ({"signature": "s"}, Part, Unknown),
        ({"other": 1}, Image | dict[str, Any], dict),
        ([1], list[str] | list[int], list),
        ("x", str | list[Item] | None, str),
    ],
)
def test_a_variant_is_chosen_by_kind_tag_and_keys(data, hint, expected):
    for _ in range(2):  # The second time, hooks are cached.
        value = structure(data, hint)
        assert type(value) is expected
        assert unstructure(value) == data


def test_free_form_objects_are_not_copied():
    schema = {"type": "object"}
    answered = structure({"content": [], "schema": schema}, Answered)
    assert answered.schema is schema
    assert unstructure(answered)["schema"] is schema


def test_plain_data_and_models_mix():
    value = {"a": Answered(content=[TEXT, Text(text="hi")]), "b": (1,), "c": UNSET}
    answered = {"type": "message", "role": "assistant", "content": [TEXT, TEXT]}
    assert unstructure(value) == {"a": answered, "b": [1]}


def test_a_declared_field_wins_over_extra():
    assert unstructure(Text(text="hi", extra={"text": "no", "tone": "dry"})) == TEXT | {
        "tone": "dry"
    }


def test_only_unset_is_left_out_whatever_the_field_is_called():
    @model
    class Odd(LenientModel):
        converter: int
        attrs: bool | Unset = UNSET
        cl: str | None = wire("it's\n")
        instance: Literal["tag"] = "tag"

    written = unstructure(Odd(converter=1, attrs=False, cl=None))
    assert json.dumps(written) == json.dumps(
        {"converter": 1, "attrs": False, "it's\n": None, "instance": "tag"}
    )
    assert unstructure(structure({}, Odd)) == {}


def test_unset():
    assert not UNSET
    assert pickle.loads(pickle.dumps(UNSET)) is copy.deepcopy(UNSET) is UNSET
    for write in (json.dumps, orjson.dumps):
        with pytest.raises(TypeError):
            write([UNSET])
    with pytest.raises(RequestError):
        unstructure([UNSET])


def test_models_are_ordinary_values():
    text = Text(text="hi", extra={"a": 1})
    assert pickle.loads(pickle.dumps(text)) == copy.deepcopy(text) == text
    assert attrs.evolve(text, text="ho") == Text(text="ho", extra={"a": 1}) != text
    assert text != Text(text="hi")
    assert repr(text) == "Text(type='text', text='hi', extra={'a': 1})"
    assert not hasattr(text, "__dict__")


def test_endless_nesting_is_an_error_of_ours():
    data = {"role": "user", "content": []}
    data["content"].append(data)
    with pytest.raises(LimitError):
        structure(data, Item)
    with pytest.raises(RequestError):
        unstructure(data)


def test_hooks_are_built_once_and_only_for_what_is_json():
    assert structurer(list[Item]) is structurer(list[Item])
    with pytest.raises(TypeError, match="not a generated model"):
        structurer(set[int])


_WORDS = st.sampled_from(
    ["type", "text", "message", "role", "user", "assistant", "content", "call"]
)
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | _WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=4),
)


@given(_JSON, st.sampled_from([Item, Part, list[Item], dict[str, Part | str]]))
def test_any_json_is_refused_or_loses_nothing(data, hint):
    def holds(written, read):
        if isinstance(read, dict):  # A tag that was left out is filled in.
            return all(holds(written[key], value) for key, value in read.items())
        if isinstance(read, list):
            return all(holds(*pair) for pair in zip(written, read, strict=True))
        return written == read and type(written) is type(read)

    try:
        value = structure(data, hint)
    except DecodeError:
        return
    assert holds(unstructure(value), data)
