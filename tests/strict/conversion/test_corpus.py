import pytest

from tests.strict.instances import express_and_restore, restore_all
from tests.support.reference import json_lines
from toolwire.strict import check, convert


def schemas():
    return [tool["input_schema"] for tool in json_lines("tool-schemas/mcp-tools.jsonl")]


@pytest.mark.parametrize(("dialect", "count"), [("openai", 85), ("anthropic", 147)])
def test_as_many_are_valid_as_the_corpus_says(dialect, count):
    assert sum(not check(schema, dialect) for schema in schemas()) == count


@pytest.mark.parametrize("dialect", ["openai", "anthropic"])
def test_every_real_tool_converts_and_keeps_its_meaning(dialect):
    for schema in schemas():
        conversion = convert(schema, dialect)
        assert check(conversion.schema, dialect) == []
        assert express_and_restore(schema, conversion, 5), schema
        assert restore_all(schema, conversion, 5), schema
