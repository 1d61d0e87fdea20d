import json

from toolwire import Message, Namespace, Tool
from toolwire.testing import RawReply

PROTOCOLS = ["responses", "chat", "messages", "gemini", "converse"]
CRM = Namespace("crm", "Customer records.")
ID = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}


def tool(name, description=None, **settings):
    """A tool that answers with its own name and its argument."""
    label = f"{settings.get('namespace', '')}/{name}"
    settings.setdefault("execute", lambda arguments: f"{label}:{arguments['id']}")
    return Tool.from_schema(name, ID, description=description, **settings)


def catalog():
    return [
        tool("clock", "Tell the time."),
        tool("get_weather", "The forecast for a city.", defer=True),
        tool("refund", "Give a customer their money back.", defer=True),
        tool("lookup", "Find an account.", defer=True, namespace=CRM),
    ]


def offered(body):
    """The tools of any protocol's request, by name or else by type."""
    specs = body.get("tools") or body.get("toolConfig", {}).get("tools") or []
    specs = [one for spec in specs for one in spec.get("functionDeclarations", [spec])]
    specs = [spec.get("function") or spec.get("toolSpec") or spec for spec in specs]
    return {spec.get("name") or spec["type"]: spec for spec in specs}


def responses_reply(*items):
    return RawReply(json.dumps({"id": "resp_1", "status": "completed", "output": items}))


def messages_reply(*blocks, stop="tool_use", **fields):
    return RawReply(json.dumps({"id": "msg_1", "content": blocks, "stop_reason": stop, **fields}))


def function_call(name, namespace=None, **fields):
    call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": name}
    named = {"namespace": namespace} if namespace else {}
    return call | {"arguments": '{"id":"7"}'} | named | fields


def native_search(protocol, found, called):
    """A reply in which the provider's search finds these tools, and the model calls one."""
    if protocol == "responses":
        specs = [{"type": "function", "name": n, "parameters": ID, "strict": False} for n in found]
        return responses_reply(
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"},
            {"type": "tool_search_call", "id": "tsc_1", "arguments": {"paths": found}},
            {"type": "tool_search_output", "id": "tso_1", "tools": specs},
            function_call(called, called),
        )
    references = [{"type": "tool_reference", "tool_name": name} for name in found]
    search = {"id": "srvtoolu_1", "name": "tool_search_tool_bm25", "input": {"query": "anything"}}
    result = {"type": "tool_search_tool_search_result", "tool_references": references}
    return messages_reply(
        {"type": "server_tool_use", **search},
        {"type": "tool_search_tool_result", "tool_use_id": "srvtoolu_1", "content": result},
        {"type": "tool_use", "id": "toolu_1", "name": called, "input": {"id": "7"}},
    )


async def run(client, model, request, **settings):
    async with client.run(model, request, **settings) as running:
        return await running.result()


def results(outcome):
    return [part.text for m in outcome.messages if m.role == "tool" for part in m.parts]


def followed_up(outcome):
    return [*outcome.messages, Message.user("And now?")]
