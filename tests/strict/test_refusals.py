import pytest

from tests.strict.schemas import OBJECT, STRING, closed, obj
from toolwire import Client, HostedTool, Request, ToolDefinition
from toolwire.errors import ProviderError, SchemaRefusedError
from toolwire.strict import explain_refusal
from toolwire.testing import ScriptedServer

SOUND = ToolDefinition("sound", None, closed(a=STRING), True)
LOOSE = ToolDefinition("loose", None, obj(a=STRING), True)


def explained(message, definitions, dialect="openai", param=None):
    error = SchemaRefusedError(message, status=400, param=param)
    explain_refusal(error, definitions, dialect)
    return error


@pytest.mark.parametrize(
    ("message", "param"),
    [
        ("Invalid schema", "tools[2].parameters"),
        ("Invalid schema", "tools[2].function.parameters"),
        ("tools.2.custom.input_schema: no", None),
        ("The value at toolConfig.tools.2.toolSpec.inputSchema is invalid", None),
        ("tools[0].function_declarations[1].parameters: no", None),
        ("Invalid schema for function 'sound': no", None),
    ],
)
def test_the_cited_tool_is_named_even_if_no_known_rule_explains_it(message, param):
    error = explained(message, [None, LOOSE, SOUND], param=param)
    assert error.tool == "sound"
    assert "No rule known" in error.advice and "loose" not in error.advice


@pytest.mark.parametrize("message", ["Bad schema", "tools[9].parameters"])
def test_a_local_check_finds_the_tool_that_the_provider_did_not_cite(message):
    error = explained(message, [SOUND, LOOSE])
    assert error.tool == "loose"
    for words in ("/properties/a: the property is optional", "codex_parity", "auto_strict"):
        assert words in str(error)


def test_the_ways_out_fit_the_tool():
    advice = explained("Bad schema", [ToolDefinition("bare", None, OBJECT, False)]).advice
    assert "repair_schemas" in advice and "strict=False" not in advice


def test_a_budget_blames_no_single_tool():
    tools = [ToolDefinition(f"t{n}", None, closed(), True) for n in range(21)]
    error = explained("Too many", tools, "anthropic")
    assert error.tool is None and "21 strict tools" in error.advice


def test_the_output_is_not_blamed_on_a_tool():
    error = explained("Invalid schema", [LOOSE], param="text.format.schema")
    assert error.tool is None and "Output(" in error.advice


def test_other_errors_are_left_alone():
    error = ProviderError("tools[0]", status=400)
    explain_refusal(error, [LOOSE], "openai")
    assert not error.advice


async def test_the_client_explains_a_refusal():
    tools = [HostedTool({"type": "web_search"}), SOUND, LOOSE]
    async with ScriptedServer() as server, Client() as client:
        with pytest.raises(SchemaRefusedError, match="Ways out") as caught:
            await client.generate(server.model(), Request("Hi", tools=tools))
    assert caught.value.tool == "loose"
