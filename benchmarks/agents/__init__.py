"""One module for each way to write a tool loop. Each has the same function:

`connect(url, protocol, tools)` is an async context manager that gives `run(model)`, which runs the
loop to its end with streamed replies, and returns the final text. Every request has the whole
history. `tools` are those of `workloads.real_tools`, and `workloads.result` answers them all.
"""

# The protocols that each can speak.
PROTOCOLS = {
    "floor": ("responses", "chat", "messages"),
    "toolwire": ("responses", "chat", "messages"),
    "sdk_loop": ("responses", "chat", "messages"),
    "openai_agents": ("responses", "chat"),
    "pydantic_ai": ("responses", "chat", "messages"),
}

PROMPT = "Work through the task."
MAX_STEPS = 200


def settings(protocol, tools):
    """A request's JSON, apart from the model and the conversation."""
    if protocol == "messages":
        tools = [
            {"name": t["name"], "description": t["description"], "input_schema": t["parameters"]}
            for t in tools
        ]
        return {"tools": tools, "max_tokens": 4096, "stream": True}
    if protocol == "responses":
        tools = [{"type": "function", **tool, "strict": False} for tool in tools]
    else:
        tools = [{"type": "function", "function": {**tool, "strict": False}} for tool in tools]
    return {"tools": tools, "store": False, "stream": True}


def result_item(protocol, call_id, text):
    """A tool's result, as JSON for the history."""
    if protocol == "responses":
        return {"type": "function_call_output", "call_id": call_id, "output": text}
    if protocol == "chat":
        return {"role": "tool", "tool_call_id": call_id, "content": text}
    block = {"type": "tool_result", "tool_use_id": call_id, "content": text}
    return {"role": "user", "content": [block]}
