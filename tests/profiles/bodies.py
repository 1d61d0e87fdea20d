"""Reads each protocol's request body as one flat list of blocks. It imports nothing of toolwire."""

import base64
from typing import NamedTuple


class Block(NamedTuple):
    """`kind` is text, image, file, reasoning, call, result, or empty for a turn with no content."""

    kind: str
    role: str = ""
    turn: int = -1
    text: str = ""
    id: str | None = None
    name: str = ""
    type: str = ""
    data: bytes = b""
    error: bool = False
    inside: tuple = ()
    wire: dict | None = None


def read(protocol, body):
    """The conversation's blocks, in order. Each knows its role and the index of its turn."""
    key, reader = {
        "responses": ("input", _responses),
        "chat": ("messages", _chat),
        "messages": ("messages", _messages),
        "gemini": ("contents", _gemini),
        "converse": ("messages", _converse),
    }[protocol]
    blocks = []
    for index, turn in enumerate(body[key]):
        role, found = reader(turn)
        role = {"model": "assistant", "developer": "system"}.get(role, role)
        blocks += [b._replace(role=role, turn=index, wire=turn) for b in found or [Block("empty")]]
    return blocks


def _media(type, data):
    kind = "image" if type.startswith("image/") else "file"
    return Block(kind, type=type, data=base64.b64decode(data))


def _openai_content(content):
    if isinstance(content, str):
        return [Block("text", text=content)]
    blocks = []
    for part in content:
        if "text" in part:
            blocks.append(Block("text", text=part["text"]))
        elif audio := part.get("input_audio"):
            blocks.append(_media(f"audio/{audio['format']}", audio["data"]))
        else:
            url = part.get("image_url") or part.get("document_url") or part.get("file", part)
            url = url if isinstance(url, str) else url.get("url") or url["file_data"]
            blocks.append(_media(*url.removeprefix("data:").split(";base64,")))
    return blocks


def _responses(item):
    match item.get("type"):
        case "reasoning":
            return "assistant", [Block("reasoning")]
        case "function_call":
            return "assistant", [Block("call", id=item["call_id"], name=item["name"])]
        case "function_call_output":
            inside = _openai_content(item["output"] or [])
            return "tool", [Block("result", id=item["call_id"], inside=inside)]
    return item["role"], _openai_content(item["content"])


def _chat(turn):
    blocks = _openai_content(turn.get("content") or [])
    if turn["role"] == "tool":
        return "tool", [Block("result", id=turn["tool_call_id"], inside=blocks)]
    if turn["role"] != "assistant" and turn["content"] == "":
        blocks = [Block("text")]
    for call in turn.get("tool_calls", ()):
        blocks.append(Block("call", id=call["id"], name=call["function"]["name"]))
    return turn["role"], blocks


def _messages(turn):
    return turn["role"], _messages_content(turn["content"])


def _messages_content(content):
    if isinstance(content, str):
        return [Block("text", text=content)]
    return [_messages_block(block) for block in content]


def _messages_block(block):
    match block["type"]:
        case "text":
            return Block("text", text=block["text"])
        case "thinking":
            return Block("reasoning")
        case "tool_use":
            return Block("call", id=block["id"], name=block["name"])
        case "tool_result":
            inside, error = _messages_content(block.get("content", [])), block.get("is_error")
            return Block("result", id=block["tool_use_id"], inside=inside, error=error)
    return _media(block["source"]["media_type"], block["source"]["data"])


def _gemini(turn):
    return turn["role"], [_gemini_part(part) for part in turn["parts"]]


def _gemini_part(part):
    if call := part.get("functionCall"):
        return Block("call", id=call.get("id"), name=call["name"])
    if result := part.get("functionResponse"):
        inside = [_gemini_part(one) for one in result.get("parts", ())]
        return Block("result", id=result.get("id"), name=result["name"], inside=inside)
    if blob := part.get("inlineData"):
        return _media(blob["mimeType"], blob["data"])
    return Block("reasoning" if part.get("thought") else "text", text=part["text"])


def _converse(turn):
    return turn["role"], [_converse_block(b) for b in turn["content"] if "cachePoint" not in b]


def _converse_block(block):
    [(key, value)] = block.items()
    match key:
        case "text":
            return Block("text", text=value)
        case "reasoningContent":
            return Block("reasoning")
        case "toolUse":
            return Block("call", id=value["toolUseId"], name=value["name"])
        case "toolResult":
            inside, error = list(map(_converse_block, value["content"])), "status" in value
            return Block("result", id=value["toolUseId"], inside=inside, error=error)
    type = f"{'application' if key == 'document' else key}/{value['format']}"
    return _media(type, value["source"]["bytes"])._replace(name=value.get("name", ""))
