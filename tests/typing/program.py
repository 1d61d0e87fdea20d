"""A user's program. `make check` has mypy and pyright confirm its types; it is never run."""

from dataclasses import dataclass
from typing import Any, TypedDict, assert_type

import attrs

from toolwire import (
    Agent,
    Client,
    Message,
    Model,
    Output,
    ProviderError,
    Request,
    Response,
    ResponseDone,
    TextDelta,
    Tool,
    ToolCall,
    ToolCallDone,
    ToolContext,
    ToolDefinition,
    Usage,
)
from toolwire.policy import codex_parity, default_strict
from toolwire.providers import Anthropic, OpenAI
from toolwire.runtime import UNSET, Unknown, structure
from toolwire.wire import openai_responses as wire


@dataclass
class Person:
    name: str


@attrs.frozen
class Place:
    city: str


class Score(TypedDict):
    points: int


@Tool.make(strict=True)
async def weather(city: str, days: int = 1) -> str:
    return city * days


@Tool.make
def add(a: int, b: int) -> int:
    return a + b


async def tools_keep_their_types() -> None:
    assert_type(await weather("Paris", days=2), str)
    assert_type(add(1, 2), int)
    assert_type(weather.definition, ToolDefinition)
    add("1", 2)  # type: ignore[arg-type]


async def events_narrow(model: Model) -> None:
    assert_type(Anthropic().model("claude"), Model)
    call = ToolCall("id", "add", {})
    request = Request(["Hi", Message.tool(call, 3)], system="Be brief.", tools=[weather, add])
    async with Client(policy=[codex_parity, default_strict(True)]) as client:
        async with client.run(OpenAI().responses("gpt"), request) as run:
            async for event in run:
                if isinstance(event, TextDelta):
                    assert_type(event.text, str)
                match event:
                    case ToolCallDone(call=done):
                        assert_type(done.arguments, dict[str, Any] | None)
                    case _:
                        event.call.missing  # type: ignore[union-attr]  # noqa: B018
            assert_type((await run.result()).usage, Usage)
        try:
            assert_type(await client.generate(model, "Hi"), Response[Any])
        except ProviderError as error:
            assert_type(error.status, int)


async def output_is_typed(client: Client, model: Model) -> None:
    assert_type((await client.generate(model, Request("Hi", output=Person))).output, Person)
    run = client.run(model, Request("Hi", tools=[add], output=Output(Place, strict=True)))
    assert_type((await run.result()).output, Place)
    stream = client.stream(model, Request("Hi", output=list[Score]))
    assert_type((await stream.response()).output, list[Score])


@Tool.make(strict=True)
def greet(greeting: str, context: ToolContext[Person]) -> str:
    return greeting + context.value.name


async def context_and_output_fit_the_agent(client: Client, model: Model) -> None:
    helper = Agent(model, name="helper").tool("Helps.")
    mixed = [add, greet, helper]
    Agent(model, Request([], tools=mixed), context=Person("Ann"))
    request = Request([], tools=[add, greet, helper], output=Place)
    Agent(model, request, context=Place("Paris"))  # type: ignore[misc]
    client.run(model, request, context=Place("Paris"))  # type: ignore[misc]
    agent = Agent(model, request)
    assert_type(agent, Agent[Person, Place])
    client.run(agent, "Hi", context=Place("Paris"))  # type: ignore[misc]
    run = client.run(agent, "Hi", context=Person("Ann"))
    async for event in run:
        if isinstance(event, ResponseDone):
            assert_type(event.response.output, Place)
    assert_type((await run.result()).steps[0].response.output, Place)


def wire_models_narrow(item: wire.OutputItem) -> None:
    assert_type(structure({}, wire.Response), wire.Response)
    if isinstance(item, Unknown):
        assert_type(item.data, dict[str, Any])
    elif item.type == "function_call" and item.arguments is not UNSET:
        assert_type(item.arguments, str | None)
