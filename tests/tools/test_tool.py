from __future__ import annotations

import copy
import functools
import pickle
import re
import subprocess
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import attrs
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tools.helpers import call, taking
from toolwire import RequestError, strict
from toolwire.core.definitions import FreeformTool, ToolDefinition
from toolwire.errors import SchemaError, ToolDefinitionError
from toolwire.tools import Tool, ToolContext, check_names, legal_names, to_definitions

if TYPE_CHECKING:
    from sqlite3 import Connection


@Tool.make(strict=True)
def weather(city: str, days: int = 1, note: str | None = None, limit: int | None = 5) -> list:
    """Forecast for a city.

    Args:
        city: Its name.
    """
    return [city, days, note, limit]


def double(n: int) -> int:
    return 2 * n


def echo(arguments):
    return arguments


@dataclass
class Counter:
    start: int
    shared = weather

    @Tool.make
    def add(self, n: int) -> Counter | int:
        return self.start + n

    def subtract(self, n: int) -> int:
        return self.start - n

    @classmethod
    def named(cls, n: int) -> str:
        return cls.__name__

    def __call__(self, n: int) -> int:
        """Multiply."""
        return self.start * n


def test_the_schema_is_the_original_and_the_definition_is_strict():
    assert weather("Oslo") == ["Oslo", 1, None, 5]
    assert weather.schema["required"] == ["city"]
    definition = weather.definition
    assert (definition.name, definition.description) == ("weather", "Forecast for a city.")
    assert strict.check(definition.input_schema, "openai") == []
    assert definition.input_schema["properties"]["note"]["type"] == ["string", "null"]
    assert weather.offer("anthropic").definition.input_schema["required"] == ["city"]
    assert weather.offer(None).definition.input_schema is weather.schema


async def test_absent_and_null_stay_apart_under_strict():
    wire = {"city": "Oslo", "days": None, "note": None, "limit": None}
    restore = weather.offer("openai").restore
    assert (await call(weather, restore(wire))).text == '["Oslo",1,null,5]'
    assert (await call(weather, restore(wire | {"note": "n"}))).text == '["Oslo",1,"n",5]'
    wire = strict.convert(weather.schema, "openai").express({"city": "Oslo", "limit": None})
    assert (await call(weather, restore(wire))).text == '["Oslo",1,null,null]'


async def test_arguments_in_the_strict_shape_are_understood():
    @Tool.make(strict=True)
    def tag(labels: dict[str, int]):
        return labels

    wire = strict.convert(tag.schema, "openai").express({"labels": {"a": 1}})
    assert (await call(tag, wire)).text == '{"a":1}'


@pytest.mark.parametrize("flag", [True, False, None])
def test_strict_is_carried_as_given(flag):
    tools = [Tool.make(double, strict=flag), Tool.from_schema("raw", {}, strict=flag)]
    tools += [attrs.evolve(weather, strict=flag)]
    assert all(definition.strict is flag for definition in to_definitions(tools))


def test_evolving_keeps_the_conversion_unless_the_schema_changes():
    again = attrs.evolve(attrs.evolve(weather, strict=False), strict=True)
    assert again.definition.input_schema is weather.definition.input_schema
    other = attrs.evolve(weather, schema=Tool.make(double).schema)
    assert list(other.definition.input_schema["properties"]) == ["n"]


def test_a_raw_schema_is_never_altered():
    schema = {"type": "object", "properties": {"a": {"type": "string"}}}
    original = copy.deepcopy(schema)
    tool = Tool.from_schema("raw", schema, strict=True)
    schema["properties"]["a"]["type"] = "integer"
    assert tool.definition == ToolDefinition("raw", None, original, True)
    converted = attrs.evolve(tool, convert=True)
    assert converted.definition.input_schema["required"] == ["a"]
    assert converted.schema == original


def test_recursion_is_refused_by_name_where_the_dialect_lacks_it():
    @dataclass
    class Node:
        children: list[Node]

    @Tool.make(strict=True)
    def walk(root: Node): ...

    with pytest.raises(SchemaError, match="'walk' cannot be strict for anthropic"):
        walk.offer("anthropic")


def test_a_strict_tool_that_cannot_convert_fails_when_made():
    with pytest.raises(ToolDefinitionError, match=r"'take' cannot be strict.*/properties/x"):
        taking(Annotated[int, {"$ref": "#/nowhere"}], strict=True)


@pytest.mark.parametrize(
    "docstring",
    [
        "Do it.\n\nWell.\n\nArgs:\n    n (int): How\n        many.\n\nReturns:\n    Things.",
        "Do it.\n\nWell.\n\nParameters\n----------\nn : int\n    How\n    many.",
        "Do it.\n\nWell.\n\n:param n: How\n    many.\n:return: Things.",
    ],
)
def test_docstring_styles(docstring):
    def act(n: int): ...

    act.__doc__ = docstring
    tool = Tool.make(act)
    assert tool.description == "Do it.\n\nWell."
    assert tool.schema["properties"]["n"]["description"].split() == ["How", "many."]


@pytest.mark.parametrize(
    "section", ["Note:\n    Never twice.", "Examples:\n    Never twice.", "Rules:\n- Never twice."]
)
@pytest.mark.parametrize("order", [1, -1])
def test_guidance_in_other_sections_reaches_the_model(section, order):
    def act(n: int): ...

    act.__doc__ = "\n\n".join(["Do it.", *["Args:\n    n: Count.", section][::order]])
    tool = Tool.make(act)
    assert tool.description == f"Do it.\n\n{section}"
    assert tool.schema["properties"]["n"]["description"] == "Count."


async def test_callables_of_every_kind():
    def scale(n: int, /, factor: int, *, shift: int = pydantic.Field(3, ge=0)):
        return n * factor + shift

    @functools.wraps(double)
    def wrapper(*args, **kwargs):
        return double(*args, **kwargs)

    counter = Counter(10)
    expected = [
        (counter.add, "add", "12"),
        (Tool.make(counter.subtract), "subtract", "8"),
        (Tool.make(Counter.named), "named", "Counter"),
        (Tool.make(counter), "Counter", "20"),
        (Tool.make(functools.partial(scale, factor=4)), "scale", "11"),
        (Tool.make(wrapper), "double", "4"),
        (Tool.make(Counter(1).add, name="other"), "other", "3"),
    ]
    for tool, name, text in expected:
        assert (tool.name, tool.schema["required"]) == (name, ["n"])
        assert (await call(tool, {"n": 2})).text == text
    assert Tool.make(counter).description == "Multiply."
    assert counter.add(1) == Counter.add(counter, 1) == 11
    assert counter.shared is weather
    with pytest.raises(ToolDefinitionError, match="instance"):
        await call(Counter.add, {"n": 2})


async def test_postponed_annotations_find_local_types_and_skip_the_context():
    @dataclass
    class Local:
        n: int

    @Tool.make
    def use(context: ToolContext[Connection], item: Local) -> Connection:
        return [context.call.id, context.value, item.n]

    assert list(use.schema["properties"]) == ["item"]
    assert (await call(use, {"item": {"n": 1}}, context="db")).text == '["c1","db",1]'
    assert (await call(use, {"item": {"n": 1}, "context": "forged"})).is_error


async def test_tools_pickle():
    for tool, arguments in [
        (attrs.evolve(weather, strict=False, name="renamed"), {"city": "Oslo"}),
        (Tool.make(double, timeout=3), {"n": 2}),
        (Counter(1).add, {"n": 2}),
        (Tool.from_schema("raw", {"type": "object"}, execute=echo), {"a": 1}),
    ]:
        back = pickle.loads(pickle.dumps(tool))
        assert (back.definition, back.timeout) == (tool.definition, tool.timeout)
        assert await call(back, arguments) == await call(tool, arguments)


@pytest.mark.parametrize(
    ("make", "mention"),
    [
        (lambda: Tool.make(double, name="a.b"), "'a.b' is not a legal"),
        (lambda: Tool.make(double, name="a\n"), "not a legal"),
        (lambda: Tool.from_schema("n" * 129, {}), "not a legal"),
        (lambda: Tool.make(lambda: 1), "<lambda>"),
        (lambda: Tool.make(echo), "'arguments': it has no type"),
        (lambda: Tool.make(lambda **rest: 1, name="a"), "'rest'"),
        (lambda: to_definitions([weather, weather.definition]), "Two tools are named 'weather'"),
        (lambda: check_names(["n" * 65], 64), "1 to 64"),
    ],
)
def test_mistakes_are_local_errors(make, mention):
    with pytest.raises(ToolDefinitionError, match=mention):
        make()


@pytest.mark.parametrize(
    ("make", "mention"),
    [
        (lambda: Tool.make(double, strict=0), "True, False or None"),
        (lambda: attrs.evolve(weather, strict="false"), "True, False or None"),
        (lambda: Tool.make(double, timeout=0), "positive"),
        (lambda: Tool.make("double"), "name="),
        (lambda: Tool.from_schema("a", "{}"), "dict"),
        (lambda: Tool.from_schema("a", {}, execute=1), "execute must be a function"),
        (lambda: to_definitions([FreeformTool("a")]), "must be function tools"),
    ],
)
def test_a_wrong_setting_is_a_request_error(make, mention):
    with pytest.raises(RequestError, match=mention):
        make()


@given(st.lists(st.text("a._-1é", max_size=3) | st.text("ab", min_size=64, max_size=66)))
def test_legal_names_are_legal_distinct_and_independent_of_order(names):
    legal = legal_names(names)
    assert len(set(legal)) == len(names)
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) for name in legal)
    assert {*zip(names, legal, strict=True)} == {
        *zip(names[::-1], legal_names(names[::-1]), strict=True)
    }
    assert legal_names(legal) == legal


def test_a_legal_name_is_kept_even_if_it_looks_like_a_generated_one():
    generated, _ = legal_names(["a.b", "a_b"])
    first, *rest = legal_names(["a.b", "a_b", generated])
    assert rest == ["a_b", generated]
    assert first not in rest


def test_a_simple_tool_imports_nothing_heavy():
    code = '''
import asyncio, sys
from toolwire.core.parts import ToolCall
from toolwire.tools import Tool, dispatch
@Tool.make(strict=True)
def f(a: int, b: list[str] | None = None):
    """Do it."""
asyncio.run(dispatch([f], ToolCall("1", "f", {"a": 1})))
print({"jsonschema", "docstring_parser", "pydantic", "mcp"} & set(sys.modules))
'''
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    "section",
    [
        "Keyword Args:\n    limit: At most.",
        "Keyword Arguments:\n    limit (int): At most.",
        "Other Parameters:\n    limit: At most.",
        "Other Parameters\n----------------\nlimit : int\n    At most.",
    ],
)
def test_further_parameter_sections_are_read(section):
    def find(*, limit: int = 1): ...

    find.__doc__ = f"Find.\n\n{section}"
    tool = Tool.make(find)
    assert tool.description == "Find."
    assert tool.schema["properties"]["limit"]["description"] == "At most."
