"""Show strict tools and a streamed tool loop, with no key and no network."""

import argparse
import json
import textwrap
from collections.abc import AsyncIterable
from typing import Any

from attrs import evolve

from toolwire import Client, Request, Tool, providers
from toolwire.core import events
from toolwire.errors import ConfigurationError, SchemaRefusedError, ToolError
from toolwire.policy import codex_parity
from toolwire.terminal import printable, styled
from toolwire.testing import Call, Drip, ReceivedRequest, Reply, ScriptedServer

_WIDTH = 88  # Columns at which text wraps.
_LABEL_WIDTH = 7  # Columns for a transcript label, such as "result".
_WORD_DELAY = 0.02  # Seconds between streamed events, so that the streaming is visible.
_FORECASTS = {"paris": "18 C and sunny", "london": "12 C with rain", "oslo": "3 C with snow"}
_NOTES = [
    "The Louvre in Paris is closed on Tuesdays.",
    "The Tate in London is free.",
    "Oslo's ferries take the city travel card.",
]
# A typical MCP schema: an open object with an optional property.
_SEARCH_SCHEMA = {
    "type": "object",
    "properties": {"query": {"type": "string"}, "limit": {"type": "integer", "minimum": 1}},
    "required": ["query"],
}


@Tool.make(strict=True)
async def weather(city: str) -> str:
    """Get the weather in a city."""
    if (forecast := _FORECASTS.get(city.lower())) is None:
        raise ToolError(f"The sample data covers only {', '.join(_FORECASTS).title()}.")
    return f"It is {forecast} in {city}."


def _search(arguments: dict[str, Any]) -> str:
    words = arguments["query"].lower().split()
    found = [note for note in _NOTES if any(word in note.lower() for word in words)]
    return " ".join(found[: int(arguments.get("limit", 3))]) or "No note matches."


search = Tool.from_schema(
    "search_notes", _SEARCH_SCHEMA, description="Search travel notes.", execute=_search, strict=True
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "--model",
        metavar="PROVIDER[/PROTOCOL]:ID",
        help="run the loop against a real model, such as openai:gpt-5.5",
    )
    parser.add_argument("--base-url", metavar="URL", help="where that model is served")


async def run(args: argparse.Namespace) -> int:
    """Run the demo."""
    if args.model is not None:
        return await _real(providers.model(args.model, base_url=args.base_url))
    if args.base_url is not None:
        raise ConfigurationError("--base-url needs --model, such as --model openai:gpt-5.5.")
    return await _scripted()


async def _real(model: providers.Model) -> int:
    _heading("A streamed tool loop on a real model", "The tools answer from sample data.")
    # codex_parity does not apply to most providers, so turn strict off for the raw schema here.
    tools: list[Tool] = [weather, evolve(search, strict=False)]
    async with Client(policy=codex_parity) as client:
        return await _loop(client, model, Request("What is the weather in Paris?", tools=tools))


async def _scripted() -> int:
    print(styled("toolwire demo", "bold"))
    _print_wrapped(
        "This is no model: a scripted server on loopback gives the answers, and checks schemas "
        "by OpenAI's rules. The client, the HTTP and the tools are real."
    )
    calls = [Call("weather", {"city": "Paris"}), Call("search_notes", {"query": "Paris"})]
    request = Request("What should I know for a day in Paris?", tools=[weather, search])
    async with ScriptedServer(Reply(calls=calls), _summary) as server:
        model = server.model()
        async with Client() as client:
            _payloads(client, model)
            await _refused(client, model, request)
        _heading(
            "3. The same tools under codex_parity",
            "This opt-in policy sends every function tool with strict false, as Codex does.",
        )
        async with Client(policy=codex_parity) as client:
            status = await _loop(client, model, request)
    print("\nWith a real model: toolwire demo --model openai:gpt-5.5")
    return status


def _payloads(client: Client, model: providers.Model) -> None:
    _heading("1. One flag, three payloads", "True and False go out as given. None sends no key.")
    for strict in (True, False, None):
        request = Request("Hello", tools=[evolve(weather, strict=strict)])
        [tool] = client.prepare(model, request).body["tools"]
        print(f"\n   Tool.make(weather, strict={strict})")
        schema = tool["parameters"]
        head = {key: tool[key] for key in ("type", "name", "strict") if key in tool}
        _print_wrapped(json.dumps(head).removesuffix("}") + ",", "     ")
        _print_wrapped(f'"description": {json.dumps(tool["description"])},', "      ")
        _print_wrapped(f'"parameters": {json.dumps(schema)}}}', "      ")


async def _refused(client: Client, model: providers.Model, request: Request) -> None:
    _heading(
        "2. An MCP-style schema under strict",
        f"{search.name} has a raw schema, which goes out unchanged, and strict=True.",
    )
    print()
    _print_wrapped(json.dumps(search.schema), "     ")
    print()
    try:
        await client.generate(model, request)
    except SchemaRefusedError as error:
        print(styled(f"   {type(error).__name__}", "red"))
        _print_wrapped(str(error), "     ")


async def _loop(client: Client, model: providers.Model, request: Request) -> int:
    """Stream a run to the terminal. The status is 1 if the model never stopped calling tools."""
    for tool in client.prepare(model, request).body.get("tools", ()):
        if "name" in (tool := tool.get("function", tool)):
            flag = (
                f'"strict": {json.dumps(tool["strict"])}' if "strict" in tool else "no strict key"
            )
            _transcribe("tool", f"{tool['name']}, sent with {flag}")
    _transcribe("user", request.messages[0].text)
    try:
        async with client.run(model, request, max_steps=4) as stream:
            await _narrate(stream)
            outcome = await stream.result()
    finally:
        print("\n", flush=True)  # So that an error starts on a line of its own.
    ran = sum(len(step.results) for step in outcome.steps)
    done = outcome.stop_reason == "done"
    ending = "Done" if done else "Stopped at the step limit"
    totals = f"{ending}. Model calls: {len(outcome.steps)}. Tool results: {ran}."
    print("  ", styled(totals, "green" if done else "red"))
    return 0 if done else 1


async def _narrate(stream: AsyncIterable[events.Event]) -> None:
    speaking = False
    async for event in stream:
        match event:
            case events.TextDelta(text) | events.RefusalDelta(text):
                _transcribe(None if speaking else "model", text)
                speaking = True
            case events.ToolCallStarted(name=name):
                _transcribe("call", f"{name} ")
                speaking = False
            case events.ToolCallDelta(text=text):
                _transcribe(None, text)
            case events.ToolResultReady(call, result):
                _transcribe("error" if result.is_error else "result", f"{call.name}: {result.text}")
                speaking = False


def _summary(request: ReceivedRequest) -> Reply:
    """The final scripted reply. It repeats the tool results, to show that they were sent."""
    results = [item["output"] for item in request.json["input"] if "output" in item]
    return Reply(" ".join(results), fault=Drip(delay=_WORD_DELAY))


def _heading(title: str, explanation: str) -> None:
    print(f"\n{styled(title, 'bold')}")
    _print_wrapped(explanation, "   ")


def _print_wrapped(text: str, indent: str = "") -> None:
    for line in printable(text).splitlines():
        hanging = indent + "    " * line.startswith(" ")
        print(
            textwrap.fill(
                line,
                _WIDTH,
                initial_indent=indent,
                subsequent_indent=hanging,
                break_on_hyphens=False,
            )
        )


def _transcribe(label: str | None, text: str) -> None:
    """Start a line of the transcript, or with no label, continue the current line."""
    start = f"\n   {styled(label.ljust(_LABEL_WIDTH), 'dim')}" if label else ""
    indent = "   " + " " * _LABEL_WIDTH
    print(start + printable(text).replace("\n", "\n" + indent), end="", flush=True)
