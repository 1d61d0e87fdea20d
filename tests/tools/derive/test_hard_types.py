"""Types whose schemas need repair, or whose values could take minutes to load."""

import dataclasses
import math
import re
from typing import Annotated, Literal, NamedTuple, Optional

import pydantic
import pytest

import toolwire
from tests.tools.helpers import call, taking
from toolwire import Tool, ToolContext, ToolDefinitionError, strict
from toolwire.strict.rules import DIALECTS


class Pair(NamedTuple):
    number: int
    label: str


@dataclasses.dataclass
class All:
    args: "list[All | Some | int]"
    weight: int = 0


@dataclasses.dataclass
class Some:
    args: "list[All | Some | int]"
    weight: Literal["low", "high"] = "low"


OLD_BOUND = pydantic.Field(json_schema_extra={"minimum": 0, "exclusiveMinimum": True})
Session = ToolContext["Database"]


@pytest.mark.parametrize("is_strict", [False, True])
@pytest.mark.parametrize(
    ("annotation", "written", "loaded"),
    [
        (tuple[int, int], [1, 2], (1, 2)),
        (list[tuple[int, str]], [[1, "a"]], [(1, "a")]),
        (tuple[()], [], ()),
        (Pair, [1, "a"], Pair(1, "a")),
        (Annotated[list, pydantic.WithJsonSchema({"type": "array"})], [1], [1]),
        (Annotated[int, OLD_BOUND], 1, 1),
        (Annotated[float, pydantic.Field(default=math.inf)], None, math.inf),
    ],
)
async def test_every_provider_accepts_a_pydantic_schema(annotation, written, loaded, is_strict):
    tool, received = taking(pydantic.create_model("Model", y=annotation), strict=is_strict)
    for dialect in DIALECTS:
        schema = tool.offer(dialect).definition.input_schema
        assert strict.check(schema, dialect, strict=is_strict) == []
    await call(tool, {"x": {"y": written}})
    assert [model.y for model in received] == [loaded]


@pytest.mark.parametrize(
    "annotation",
    [
        ToolContext["Database"],
        Optional[ToolContext["orm.Database[int] | None"]],  # noqa: F821, UP045
        Annotated[toolwire.ToolContext["Database"], "The caller."],  # noqa: F821
        "ToolContext[Database] | None",
        "Optional[toolwire.ToolContext[dict[str, orm.Row]]]",
        "Session",
        "imported_for_type_checkers.ToolContext[Database]",
    ],
)
async def test_a_contexts_names_need_not_exist(annotation):
    def whoami(context):
        return context.value

    whoami.__annotations__ = {"context": annotation}
    tool = Tool.make(whoami)
    assert tool.schema["properties"] == {}
    assert (await call(tool, {}, context="Ann")).text == "Ann"


@pytest.mark.parametrize("annotation", ["Database", "list[Database]", "Database | None"])
def test_any_other_undefined_name_is_an_error(annotation):
    with pytest.raises(ToolDefinitionError, match="name 'Database' is not defined"):
        taking(annotation)


async def test_a_recursive_union_without_tags_loads_each_value_once():
    tool, received = taking(All | Some)
    good, bad, expected = 1, "one", 1
    for _ in range(40):
        good, bad = {"args": [good], "weight": "high"}, {"args": [bad]}
        expected = Some([expected], "high")
    await call(tool, {"x": good})
    assert received == [expected]
    assert "/x" + "/args/0" * 40 + ": expected" in (await call(tool, {"x": bad})).text


@pytest.mark.parametrize(
    ("marker", "good", "bad"),
    [
        (
            pydantic.Field(pattern=r"^([a-zA-Z0-9]+\s?)*$"),
            "Sales report",
            "Sales report " * 9 + "!",
        ),
        (re.compile(r"^([a-z]+\s?)*$", re.IGNORECASE), "Sales REPORT", "Sales report " * 9 + "!"),
        (re.compile(r"^ a.b $  # Two letters.", re.DOTALL | re.VERBOSE), "a\nb", "ab"),
        (re.compile(r"^\w$", re.ASCII), "e", "é"),
    ],
)
async def test_a_parameters_pattern_does_not_backtrack(marker, good, bad):
    tool, received = taking(Annotated[str, marker])
    await call(tool, {"x": good})
    assert "must match" in (await call(tool, {"x": bad})).text
    assert received == [good]
