import asyncio
import dataclasses
import enum
import re
import typing
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import (
    Annotated,
    Any,
    Generic,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    TypedDict,
    TypeVar,
)
from uuid import UUID

import annotated_types as at
import attrs
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis_jsonschema import from_schema
from jsonschema import Draft202012Validator
from typing_extensions import Doc, TypeAliasType

from tests.tools.helpers import call, taking
from toolwire import strict
from toolwire.errors import ToolDefinitionError

T = TypeVar("T")
ID = "12345678-1234-5678-1234-567812345678"
Json = TypeAliasType("Json", "int | list[Json]")


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


@attrs.frozen
class Point:
    """A place.

    Attributes:
        x: Across.
    """

    x: int = attrs.field(validator=attrs.validators.ge(0))
    y: int = 7
    _tags: list[str] = attrs.Factory(list)
    area: int = attrs.field(init=False, default=0)


@dataclasses.dataclass
class Folder:
    name: str
    children: "list[Folder]" = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Box(Generic[T]):
    items: list[T]


@dataclasses.dataclass
class Dates(Box[date]):
    pass


@dataclasses.dataclass
class Cat:
    kind: Literal["cat"]
    friend: "Cat | Dog | None" = None


@dataclasses.dataclass
class Dog:
    kind: Literal["dog"]
    friend: "Cat | Dog | None" = None


class Filter(TypedDict):
    word: str
    limit: "NotRequired[int]"
    owner: NotRequired[str | None]


class Pair(NamedTuple):
    left: int
    right: str = "r"


class Address(pydantic.BaseModel):
    zip_code: str = pydantic.Field(alias="zip", pattern=r"^\d+$")
    floor: int = 1


class Person(pydantic.BaseModel):
    born: date
    homes: list[Address] = []
    boss: "Person | None" = None

    @pydantic.field_validator("born")
    @classmethod
    def modern(cls, born):
        if born.year < 1900:
            raise ValueError("too long ago")
        return born


OtherAddress = pydantic.create_model("Address", line=(int, ...))
Letter = pydantic.create_model("Letter", to=(OtherAddress, ...))
DAY = date(2030, 1, 31)

# The type, JSON for it, the value that arrives, and JSON that it refuses.
CASES = [
    (str, "a", "a", [1, None, ["a"]]),
    (int, 2.0, 2, ["2", True, 2.5]),
    (int, 10**30, 10**30, []),
    (float, 2, 2.0, ["2", False, 10**400]),
    (bool, False, False, [0, "true"]),
    (Literal["a", 1], 1, 1, [True, "b", {}]),
    (Size, "l", Size.LARGE, ["LARGE"]),
    (float | int, 1, 1, ["1"]),
    (int | None, None, None, [""]),
    (date | str, "2030-01-31", DAY, [1]),
    (date | str, "soon", "soon", []),
    (NewType("Id", int), 1, 1, ["1"]),
    (date, "2030-01-31", DAY, ["2030-02-31", 20300131]),
    (datetime, "2030-01-31T09:00:00Z", datetime(2030, 1, 31, 9, tzinfo=UTC), ["2030-01-31"]),
    (time, "09:30:00", time(9, 30), ["25:00"]),
    (timedelta, "P1DT30M", timedelta(days=1, minutes=30), ["P1M", "P", 5]),
    (UUID, ID, UUID(ID), ["x"]),
    (Decimal, "0.10", Decimal("0.10"), ["NaN", True]),
    (Path, "a/b", Path("a/b"), [1]),
    (Any, {"a": [None]}, {"a": [None]}, []),
    (list, [1, "a"], [1, "a"], ["a"]),
    (Sequence[Size], ["s"], [Size.SMALL], ["s", [None]]),
    (tuple[int, ...], [1, 2], (1, 2), [["1"]]),
    (tuple[float, float], [1, 2], (1.0, 2.0), [[1]]),
    (tuple[int, date], [1, "2030-01-31"], (1, DAY), [[1, 2], [1, "2030-01-31", 3]]),
    (frozenset[int], [1], frozenset({1}), [[1, 1]]),
    (dict, {"a": None}, {"a": None}, [[]]),
    (dict[str, int], {"a": 1}, {"a": 1}, [{"a": None}]),
    (Mapping[int, Size], {"-1": "s"}, {-1: Size.SMALL}, [{"a": "s"}]),
    (dict[Size, int], {"s": 1}, {Size.SMALL: 1}, [{"m": 1}]),
    (Point, {"x": 1, "tags": ["t"]}, Point(1, 7, ["t"]), [{}, {"x": -1}, {"x": 1, "area": 1}]),
    (
        Folder,
        {"name": "a", "children": [{"name": "b"}]},
        Folder("a", [Folder("b")]),
        [{"name": "a", "children": [{}]}],
    ),
    (Box[Size], {"items": ["s"]}, Box([Size.SMALL]), [{"items": [1]}]),
    (Dates, {"items": ["2030-01-31"]}, Dates([DAY]), [{"items": [1]}]),
    (
        Cat | Dog,
        {"kind": "dog", "friend": {"kind": "cat"}},
        Dog("dog", Cat("cat")),
        [{"kind": "eel"}],
    ),
    (Filter, {"word": "w", "owner": None}, {"word": "w", "owner": None}, [{"limit": 1}]),
    (Filter, {"word": "w"}, {"word": "w"}, []),
    (Pair, {"left": 1}, Pair(1), [[1, "r"]]),
    (Json, [1, [2]], [1, [2]], [[["a"]]]),
    (Annotated[int, at.Interval(gt=0, le=5), at.MultipleOf(2)], 4, 4, [0, 6, 3]),
    (Annotated[float, at.MultipleOf(0.1)], 0.3, 0.3, [0.35]),
    (Annotated[int | None, at.Ge(1)], None, None, [0]),
    (Annotated[list[int], at.Len(1, 2)], [1], [1], [[], [1, 2, 3]]),
    (Annotated[list[int], at.MinLen(0)], [], [], []),
    (Annotated[str, re.compile("^a")], "ab", "ab", ["ba"]),
    (Annotated[str, at.Predicate(str.islower)], "a", "a", ["A"]),
    (Annotated[date, at.Ge(DAY)], "2030-01-31", DAY, ["2030-01-30"]),
    (Annotated[Decimal, at.Gt(0)], "1.5", Decimal("1.5"), ["-1", 0]),
    (Annotated[int, {"minimum": 3}], 3, 3, [2]),
    (Annotated[str, pydantic.Field(min_length=2, pattern="^a")], "ab", "ab", ["a", "bb"]),
    (Annotated[str, pydantic.StringConstraints(to_upper=True, max_length=2)], "a", "A", ["abc"]),
    (Annotated[time, at.Timezone(...)], "09:00:00Z", time(9, tzinfo=UTC), ["09:00:00"]),
    (pydantic.PositiveInt, 1, 1, [0, "1"]),
    (pydantic.constr(max_length=2), "ab", "ab", ["abc"]),
    (Annotated[str, pydantic.AfterValidator(str.upper)], "a", "A", [1]),
    (pydantic.HttpUrl, "http://a.test/", pydantic.HttpUrl("http://a.test/"), ["a"]),
    (
        Person,
        {"born": "2030-01-31", "homes": [{"zip": "1"}]},
        Person(born=DAY, homes=[Address(zip="1")]),
        [{"born": "1800-01-01"}, {"born": "2030-01-31", "homes": [{"zip": "1", "floor": "2"}]}],
    ),
    (Person | Letter, {"to": {"line": 1}}, Letter(to=OtherAddress(line=1)), [{"to": {"zip": "1"}}]),
]
cases = pytest.mark.parametrize(
    ("annotation", "written", "expected", "refused"), CASES, ids=[str(c[0])[-50:] for c in CASES]
)


@cases
async def test_arguments_arrive_typed_and_are_never_coerced(annotation, written, expected, refused):
    tool, received = taking(annotation)
    Draft202012Validator.check_schema(tool.schema)
    assert strict.validator(tool.schema)({"x": written}) == []
    assert (await call(tool, {"x": written})).text == "null"
    for value in refused:
        result = await call(tool, {"x": value})
        assert result.is_error, value
        assert "/x" in result.text
    assert repr(received) == repr([expected])


@cases
async def test_a_strict_tool_is_valid_and_gets_the_same_value(
    annotation, written, expected, refused
):
    tool, received = taking(annotation, strict=True)
    offer = tool.offer("openai")
    assert strict.check(offer.definition.input_schema, "openai") == []
    wire = strict.convert(tool.schema, "openai").express({"x": written})
    assert strict.validator(offer.definition.input_schema)(wire) == []
    await call(tool, offer.restore(wire))
    assert received == [expected]


@pytest.mark.parametrize(
    "annotation", [Filter, Pair, Box[Size], dict[int, float | None], set[Size], tuple[int, int]]
)
def test_whatever_the_schema_admits_is_accepted(annotation):
    tool, _ = taking(annotation)

    @settings(max_examples=15)
    @given(from_schema(tool.schema))
    def accepted(arguments):
        assert not asyncio.run(call(tool, arguments)).is_error

    accepted()


@pytest.mark.parametrize("flag", [True, False, None])
@pytest.mark.parametrize(
    ("annotation", "written", "expected"),
    [
        (list[Point], [{"x": 1, "y": None, "tags": None}], [Point(1)]),
        (Filter | int, {"word": "w", "limit": None}, {"word": "w"}),
        (
            Person,
            {"born": "2030-01-31", "homes": [{"zip": "1", "floor": None}], "boss": None},
            Person(born=DAY, homes=[Address(zip="1")]),
        ),
    ],
)
async def test_null_gives_the_default_at_any_depth(flag, annotation, written, expected):
    tool, received = taking(annotation, strict=flag)
    await call(tool, {"x": written})
    assert received == [expected]


def test_a_class_is_inlined_with_its_descriptions_and_defaults():
    assert taking(Point)[0].schema["properties"]["x"] == {
        "type": "object",
        "description": "A place.",
        "properties": {
            "x": {"type": "integer", "description": "Across."},
            "y": {"type": "integer", "default": 7},
            "tags": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["x"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize("marker", ["Some.", Doc("Some."), pydantic.Field(description="Some.")])
def test_annotated_describes_and_constrains(marker):
    schema = taking(Annotated[int, marker, at.Ge(1), object()])[0].schema["properties"]["x"]
    assert schema == {"type": "integer", "description": "Some.", "minimum": 1}


async def test_a_deep_recursive_union_reports_the_one_fault():
    value = {"kind": "dog", "extra": 1}
    for _ in range(40):
        value = {"kind": "dog", "friend": value}
    result = await call(taking(Cat | Dog)[0], {"x": value})
    assert f'/x{"/friend" * 40}: unexpected property "extra"' in result.text


@dataclasses.dataclass
class Holder:
    lock: complex


@dataclasses.dataclass
class Endless(Generic[T]):
    inner: "Endless[list[T]] | None"


@pytest.mark.parametrize(
    ("annotation", "mention"),
    [
        (bytes, "bytes"),
        (Callable[[], int], "Callable"),
        (typing.TextIO, "TextIO"),
        (type[int], "type"),
        (list[Holder], r"Holder\.lock"),
        (Endless[int], "ever new"),
        (dict[float, int], "keys"),
        (set[Folder], "set"),
        (Literal[b"a"], "JSON"),
        (Annotated[str, at.Ge(1)], "does not apply"),
        ("Missing", "Missing"),
        ("list[", "evaluated"),
    ],
)
def test_an_unsupported_type_fails_when_made_and_names_the_parameter(annotation, mention):
    with pytest.raises(ToolDefinitionError, match=f"'take', parameter 'x'.*{mention}"):
        taking(annotation)


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (Annotated[Path, at.MinLen(3)], "a/b", "a"),
        (Annotated[date, re.compile("^2030")], "2030-01-31", "2029-01-31"),
        (Annotated[UUID | None, re.compile("^1")], ID, ID[::-1].replace("-", "")),
        (Annotated[Size, pydantic.Field(pattern="s")], "s", "l"),
    ],
)
async def test_a_rule_for_text_applies_to_what_the_model_wrote(annotation, good, bad):
    tool, _ = taking(annotation)
    assert not (await call(tool, {"x": good})).is_error
    assert (await call(tool, {"x": bad})).is_error


def test_the_tighter_of_two_bounds_is_the_one_in_the_schema():
    tool, _ = taking(Annotated[int, at.Ge(5), at.Le(9), at.Ge(1), at.Le(7), at.Le(7)])
    assert tool.schema["properties"]["x"] == {"type": "integer", "minimum": 5, "maximum": 7}


def test_inherited_fields_keep_their_descriptions():
    @dataclasses.dataclass
    class Base:
        """Any shape.

        Attributes:
            x: From the left.
            y: From the top.
        """

        x: int
        y: int

    @dataclasses.dataclass
    class Circle(Base):
        """A circle.

        Attributes:
            y: Of its centre.
        """

    schema = taking(Circle)[0].schema["properties"]["x"]
    assert schema["description"] == "A circle."
    described = [each.get("description") for each in schema["properties"].values()]
    assert described == ["From the left.", "Of its centre."]
