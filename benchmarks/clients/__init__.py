"""One module a client. Each has the same function:

`connect(url, protocol, history, tools)` is an async context manager that gives `ask(model)`, which
sends the history and one new question, streams the answer and returns its text. `history` and
`tools` are as `workloads` makes them. The tools are put into the client's own types once.
"""

NAMES = ["floor", "toolwire", "openai_httpx", "openai_aiohttp", "litellm", "pydantic_ai"]
QUESTION = "Go on."


def openai_items(turns, protocol):
    items = []
    for question, call_id, name, arguments, result, answer in turns:
        items.append({"role": "user", "content": question})
        if protocol == "responses":
            call = {"call_id": call_id, "name": name, "arguments": arguments}
            items.append({"type": "function_call", **call})
            items.append({"type": "function_call_output", "call_id": call_id, "output": result})
        else:
            function = {"name": name, "arguments": arguments}
            call = {"id": call_id, "type": "function", "function": function}
            items.append({"role": "assistant", "tool_calls": [call]})
            items.append({"role": "tool", "tool_call_id": call_id, "content": result})
        items.append({"role": "assistant", "content": answer})
    return items


def openai_arguments(protocol, history, tools):
    """The conversation and tools as OpenAI's JSON."""
    items = [*history(openai_items, protocol), {"role": "user", "content": QUESTION}]
    if protocol == "responses":
        arguments, tools = {"input": items}, [{"type": "function", **tool} for tool in tools]
    else:
        arguments, tools = {"messages": items}, [{"type": "function", "function": t} for t in tools]
    return {**arguments, "stream": True, **({"tools": tools} if tools else {})}


async def openai_text(protocol, events):
    """The text in a stream of OpenAI's event objects."""
    if protocol == "responses":
        return "".join([e.delta async for e in events if e.type == "response.output_text.delta"])
    return "".join([e.choices[0].delta.content or "" async for e in events if e.choices])
