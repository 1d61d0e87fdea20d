"""What the benchmarks send and expect. A model's name tells the server what to answer."""

import json
import os
import re
from functools import cache
from pathlib import Path

CORPUS = Path(os.environ.get("TOOLWIRE_REFERENCE", "../shared"), "tool-schemas", "mcp-tools.jsonl")

_LISTING = "".join(f'{n:3}  print("The quick brown fox jumps over it.")\n' for n in range(82))


def model_name(deltas, gap_ms=0, kind="text"):
    return f"{kind}-{deltas}-{gap_ms}"


def words(count):
    return [f" w{number % 997}" for number in range(count)]


def turns(messages):
    """Four messages each: a question, a call, its result and an answer."""
    prose = "The quick brown fox jumps over the lazy dog. " * 5
    return [
        (f"{n}? {prose}", f"call_{n}", "tool_0", f'{{"query":"item {n}"}}', prose, f"{n}. {prose}")
        for n in range(messages // 4)
    ]


def history(messages, *, kept=False):
    """A function that takes a client's `convert(turns, ...)`, and gives what that returns.

    The messages are built anew for each call, as by a web backend that reads them from its
    database. If they are `kept`, they are built once, as by a chat that stays in memory.
    """
    made = turns(messages)

    def converted(convert, *arguments):
        return convert(made, *arguments)

    return cache(converted) if kept else converted


def tools(count):
    properties = {
        "query": {"type": "string", "description": "What to look for."},
        "limit": {"type": "integer", "minimum": 1, "description": "How many to return."},
        "order": {"type": "string", "enum": ["newest", "oldest", "best"]},
        "tags": {"type": "array", "items": {"type": "string"}},
    }
    schema = {"type": "object", "properties": properties, "required": ["query"]}
    return [
        {"name": f"tool_{n}", "description": f"Searches source {n}.", "parameters": schema}
        for n in range(count)
    ]


# The long run


@cache
def real_tools(count=50):
    """Tools from all over the reference corpus, or made-up ones where that is absent."""
    if not CORPUS.exists():
        return tools(count)
    found = {}
    for line in CORPUS.read_bytes().splitlines():
        tool = json.loads(line)
        name, schema = tool["name"], tool["input_schema"]
        if re.fullmatch(r"[\w-]{1,64}", name) and schema.get("type") == "object":
            description = tool.get("description") or name
            found[name] = {"name": name, "description": description, "parameters": schema}
    return list(found.values())[:: len(found) // count][:count]


@cache
def call(step):
    """The name and arguments of a step's call. It is to a tool that requires only plain strings."""

    def is_callable(schema):
        required = [schema["properties"][name] for name in schema.get("required", ())]
        plain = {"type", "description", "title"}
        return required and all(p.get("type") == "string" and p.keys() <= plain for p in required)

    usable = [tool for tool in real_tools() if is_callable(tool["parameters"])]
    tool = usable[step % len(usable)]
    return tool["name"], dict.fromkeys(tool["parameters"]["required"], f"item {step}")


async def result(name, arguments):
    """What every tool returns: 4 kB, with quotes and line breaks to escape."""
    return f"{name} {' '.join(arguments.values())}\n{_LISTING}"


def final_answer(steps):
    return f"All {steps - 1} results were right."
