"""Reads what a page shows, in either protocol."""

_OUTCOMES = {"output-available": "ok", "output-error": "error", "output-denied": "declined"}


def texts(view, kind="text"):
    """The text, or the reasoning, of the user and of the agent that has the conversation."""
    found = []
    for message in view.messages:
        if "parts" in message:
            found += [part["text"] for part in message["parts"] if part["type"] == kind]
        elif message["role"] in (("user", "assistant") if kind == "text" else ("reasoning",)):
            content = message.get("content") if "subagentRunId" not in message else None
            found += [content[-1]["text"] if isinstance(content, list) else content]
    return [text for text in found if text]


def tools(view):
    """Each call's tool, with "ok", "error", "declined" or "open"."""
    results = {
        m["toolCallId"]: m["metadata"]["outcome"] for m in view.messages if m["role"] == "tool"
    }
    found = []
    for message in view.messages:
        for part in message.get("parts", ()):
            if part["type"].startswith("tool-"):
                is_open = part.get("output") == {"waiting": True} or part["state"] not in _OUTCOMES
                found.append((part["type"][5:], "open" if is_open else _OUTCOMES[part["state"]]))
        for call in message.get("toolCalls", ()):
            outcome = results.get(call["id"], "open").replace("interrupted", "error")
            found.append((call["function"]["name"], outcome))
    return found


def _visible(messages):
    """Without what a retraction leaves, which shows as nothing: an empty step or thought."""
    for message in messages:
        if message.get("parts", [])[-1:] == [{"type": "step-start"}]:
            yield message | {"parts": message["parts"][:-1]}
        elif (message["role"], message.get("content")) != ("reasoning", ""):
            yield message


async def check_reload(browser, url, view):
    """A new tab shows exactly what `view` shows."""
    reloaded = await (await browser.open(url, load=True)).view()
    assert reloaded.messages == list(_visible(view.messages))
