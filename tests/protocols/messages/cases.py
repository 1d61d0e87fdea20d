"""A request for each feature, with what it puts on the wire."""

from typing import NamedTuple, TypedDict

from toolwire import (
    CacheHint,
    Citation,
    File,
    HostedItem,
    HostedTool,
    Image,
    Message,
    Output,
    Reasoning,
    Replay,
    Request,
    Text,
    ToolCall,
    ToolDefinition,
)
from toolwire.wire.anthropic_messages import (
    MessagesOptions,
    OutputConfig,
    ThinkingOptions,
    WebSearchTool,
)

SCHEMA = {"type": "object", "properties": {}, "additionalProperties": False}
PING = ToolDefinition("ping", None, SCHEMA)
SENT_PING = {"name": "ping", "input_schema": SCHEMA}
SENT_SEARCH = {"type": "web_search_20250305", "name": "web_search"}
SEARCH = HostedTool(WebSearchTool())
CALL = ToolCall("toolu_1", "ping", {})
SENT_CALL = {"type": "tool_use", "id": "toolu_1", "name": "ping", "input": {}}
PNG, PDF = b"\x89PNG", b"%PDF"
SENT_PNG = {"type": "base64", "media_type": "image/png", "data": "iVBORw=="}
SENT_PDF = {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="}
HINT = {"cache_control": {"type": "ephemeral"}}
OPUS = "claude-opus-4-8"


class Answer(TypedDict):
    value: int


def own(**data):
    return Replay("anthropic", "messages", data)


def hosted(**data):
    return HostedItem(data["type"], own(**data))


def text(words, **more):
    return {"type": "text", "text": words, **more}


def turn(role, *blocks):
    return {"role": role, "content": [text(b) if isinstance(b, str) else b for b in blocks]}


def result(**more):
    return {"type": "tool_result", "tool_use_id": "toolu_1", **more}


def after_call(*messages):
    return Request(["Hi", Message.assistant(CALL), *messages], tools=[PING])


def sent_after_call(*turns):
    return {"messages": [turn("user", "Hi"), turn("assistant", SENT_CALL), *turns]}


class Case(NamedTuple):
    """`sent` has the keys that matter, with `None` for one that must be absent."""

    request: Request
    sent: dict
    warnings: tuple = ()
    model: str = "claude-sonnet-4-5"


CASES = {
    "the least": Case(
        Request("Hi"),
        {"model": "claude-sonnet-4-5", "max_tokens": 64000, "messages": [turn("user", "Hi")]}
        | dict.fromkeys(["system", "tools", "tool_choice", "thinking", "output_config"]),
    ),
    "settings, zeros too": Case(
        Request("Hi", system="Be brief", max_tokens=0, temperature=0, top_p=0, top_k=0, stop="x"),
        {"system": [text("Be brief")], "stop_sequences": ["x"]}
        | dict.fromkeys(["max_tokens", "temperature", "top_p", "top_k"], 0),
        model="claude-sonnet-4-0",
    ),
    "settings that the protocol lacks": Case(
        Request("Hi", seed=0, store=True, prompt_cache_key="k"),
        dict.fromkeys(["seed", "store", "prompt_cache_key"]),
        ("seed", "prompt_cache_key", "store"),
    ),
    "sampling that the model refuses": Case(
        Request("Hi", temperature=0), {"temperature": None}, ("temperature",), OPUS
    ),
    "options": Case(
        Request("Hi", options=MessagesOptions(metadata={"user_id": "u"}, service_tier="auto")),
        {"metadata": {"user_id": "u"}, "service_tier": "auto"},
    ),
    # Tools
    **{
        f"strict={strict}": Case(
            Request("Hi", tools=[ToolDefinition("ping", "Answers", SCHEMA, strict)]),
            {"tools": [SENT_PING | {"description": "Answers"} | flag]},
        )
        for strict, flag in [(True, {"strict": True}), (False, {"strict": False}), (None, {})]
    },
    **{
        f"tool_choice={choice}, parallel={parallel}": Case(
            Request("Hi", tools=[PING, SEARCH], tool_choice=choice, parallel_tool_calls=parallel),
            {"tools": [SENT_PING, SENT_SEARCH], "tool_choice": sent},
        )
        for choice, parallel, sent in [
            ("auto", None, {"type": "auto"}),
            ("none", False, {"type": "none"}),
            ("required", True, {"type": "any", "disable_parallel_tool_use": False}),
            (None, False, {"type": "auto", "disable_parallel_tool_use": True}),
            ("ping", False, {"type": "tool", "name": "ping", "disable_parallel_tool_use": True}),
            ("web_search", None, {"type": "tool", "name": "web_search"}),
            ("web_search_20250305", None, {"type": "tool", "name": "web_search"}),
        ]
    },
    "a choice among no tools": Case(Request("Hi", tool_choice="auto"), {"tool_choice": None}),
    "too many strict tools": Case(
        Request("Hi", tools=[ToolDefinition(f"t{n}", None, SCHEMA, True) for n in range(21)]),
        {},
        ("21 strict tools",),
    ),
    # Output and reasoning
    "a typed output": Case(
        Request("Hi", output=Answer),
        {
            "output_config": {
                "format": {
                    "type": "json_schema",
                    "schema": SCHEMA
                    | {"properties": {"value": {"type": "integer"}}, "required": ["value"]},
                }
            }
        },
    ),
    "a raw output beside an effort": Case(
        Request("Hi", output=Output(SCHEMA, description="D", strict=False), reasoning_effort="max"),
        {
            "thinking": {"type": "adaptive"},
            "output_config": {
                "effort": "max",
                "format": {"type": "json_schema", "schema": SCHEMA | {"description": "D"}},
            },
        },
        ("strict=False",),
        OPUS,
    ),
    "a thinking budget, with room to answer": Case(
        Request("Hi", reasoning_effort="high"),
        {"thinking": {"type": "enabled", "budget_tokens": 16384}, "max_tokens": 20480},
        model="claude-sonnet-4-0",
    ),
    "options add to an effort": Case(
        Request(
            "Hi",
            reasoning_effort="low",
            options=MessagesOptions(thinking=ThinkingOptions(display="summarized")),
        ),
        {"thinking": {"type": "adaptive", "display": "summarized"}},
        model=OPUS,
    ),
    "options replace an effort": Case(
        Request(
            "Hi",
            reasoning_effort="low",
            options=MessagesOptions(
                thinking=ThinkingOptions(type="disabled"), output_config=OutputConfig(effort="high")
            ),
        ),
        {"thinking": {"type": "disabled"}, "output_config": {"effort": "high"}},
    ),
    "room for a budget among the options": Case(
        Request(
            "Hi",
            options=MessagesOptions(thinking=ThinkingOptions(type="enabled", budget_tokens=10000)),
        ),
        {"max_tokens": 14096},
        model="another-makers-model",
    ),
    # Media
    **{
        f"media {index}": Case(Request(Message.user(part)), {"messages": [turn("user", sent)]})
        for index, (part, sent) in enumerate(
            [
                (Image(PNG), {"type": "image", "source": SENT_PNG}),
                (File(PNG, filename="a.png"), {"type": "image", "source": SENT_PNG}),
                (Image(url=Image(PNG).data_url()), {"type": "image", "source": SENT_PNG}),
                (
                    Image(url="https://a.test/a"),
                    {"type": "image", "source": {"type": "url", "url": "https://a.test/a"}},
                ),
                (File(PDF, filename="a"), {"type": "document", "source": SENT_PDF, "title": "a"}),
                (
                    File(PDF, cite=True),
                    {"type": "document", "source": SENT_PDF, "citations": {"enabled": True}},
                ),
                (
                    File(file_id="f"),
                    {"type": "document", "source": {"type": "file", "file_id": "f"}},
                ),
                (
                    File("é,1".encode(), "text/csv; charset=utf-8"),
                    {
                        "type": "document",
                        "source": {"type": "text", "media_type": "text/plain", "data": "é,1"},
                    },
                ),
            ]
        )
    },
    "an image's detail": Case(Request(Message.user(Image(PNG, detail="low"))), {}, ("detail",)),
    "citations from an image": Case(Request(Message.user(File(PNG, cite=True))), {}, ("cite",)),
    # Results
    "a result shares its turn with what the user says next": Case(
        after_call("Wait", Message.tool(CALL, "pong")),
        sent_after_call(turn("user", result(content="pong"), "Wait")),
    ),
    "a result with media": Case(
        after_call(Message.tool(CALL, ["See", Image(PNG), File(PDF)])),
        sent_after_call(
            turn(
                "user",
                result(
                    content=[
                        text("See"),
                        {"type": "image", "source": SENT_PNG},
                        {"type": "document", "source": SENT_PDF},
                    ]
                ),
            )
        ),
    ),
    "an empty result": Case(
        after_call(Message.tool(CALL, "")), sent_after_call(turn("user", result()))
    ),
    "an empty error": Case(
        after_call(Message.tool(CALL, " ", is_error=True)),
        sent_after_call(turn("user", result(content="Error", is_error=True))),
    ),
    # System messages
    "a first system message": Case(
        Request([Message.system("B"), "Hi"], system="A"),
        {"system": [text("A"), text("B")], "messages": [turn("user", "Hi")]},
    ),
    "a later system message, as user text": Case(
        Request(["Hi", Message.system("</system>")]),
        {"messages": [turn("user", "Hi", "<system>\n&lt;/system&gt;\n</system>")]},
    ),
    "a native system message ends the user's turn": Case(
        after_call(Message.system("S"), Message.tool(CALL, "pong"), "And?"),
        sent_after_call(turn("user", result(content="pong"), "And?"), turn("system", "S")),
        model=OPUS,
    ),
    "no native system message follows the model": Case(
        Request(["Hi", Message.assistant("Yes"), Message.system("S")]),
        {
            "messages": [
                turn("user", "Hi"),
                turn("assistant", "Yes"),
                turn("user", "<system>\nS\n</system>"),
            ]
        },
        model=OPUS,
    ),
    # History
    "blank text": Case(
        Request(["Hi", Message.assistant("\n"), Message.user("", "a", " ", "b")], system=" "),
        {"system": None, "messages": [turn("user", "Hi", "a", " ", "b")]},
    ),
    "another provider's reasoning and citations": Case(
        Request(
            [
                "Hi",
                Message.assistant(
                    Reasoning("Hm", replay=Replay("vertex", "messages", {"signature": "s"})),
                    Text("Yes", citations=(Citation(data={"type": "url_citation"}),)),
                ),
            ]
        ),
        {"messages": [turn("user", "Hi"), turn("assistant", "Yes")]},
        ("vertex/messages",),
    ),
    "a turn that broke off while thinking": Case(
        Request(
            [
                "Hi",
                Message.assistant(
                    Reasoning("A", replay=own(signature="s")), Reasoning("B", replay=own())
                ),
                "Well?",
            ]
        ),
        {"messages": [turn("user", "Hi", "Well?")]},
        ("no signature", "no answer"),
    ),
    "a hosted call that the user interrupted": Case(
        Request(
            [
                "Hi",
                Message.assistant(
                    hosted(type="server_tool_use", id="srv_1", name="code_execution", input={}),
                    ToolCall("toolu_1", "ping", {}, replay=own(caller={"tool_id": "srv_1"})),
                ),
                Message.tool(CALL, "pong"),
                "Stop",
            ]
        ),
        sent_after_call(turn("user", result(content="pong"), "Stop")),
        ("never got its result",),
    ),
    "a container joins the one among the options": Case(
        Request(
            ["Hi", Message.assistant("Yes", HostedItem("container", own(id="box")))],
            options=MessagesOptions(container={"skills": []}),
        ),
        {"container": {"id": "box", "skills": []}},
    ),
    # Caching
    "automatic hints": Case(
        Request("Hi", system="S", tools=[PING, SEARCH], auto_cache=True),
        {
            "tools": [SENT_PING, SENT_SEARCH | HINT],
            "system": [text("S", **HINT)],
            "messages": [turn("user", text("Hi", **HINT))],
        },
    ),
    "a hint inside a result": Case(
        after_call(Message.tool(CALL, Text("pong", cache=CacheHint("1h")))),
        sent_after_call(
            turn("user", result(content="pong", cache_control={"type": "ephemeral", "ttl": "1h"}))
        ),
    ),
    "a deferred tool takes no hint": Case(
        Request(
            "Hi", tools=[PING, HostedTool(SENT_SEARCH | {"defer_loading": True})], cache_tools=True
        ),
        {"tools": [SENT_PING | HINT, SENT_SEARCH | {"defer_loading": True}]},
    ),
    "a hint on blank text": Case(
        Request(Message.user("Hi", Text("", cache=CacheHint()))), {}, ("blank text",)
    ),
}
