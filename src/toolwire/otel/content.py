"""Attributes that hold the conversation itself. They are recorded only with `content=True`."""

from collections.abc import Iterable
from typing import Any

from toolwire.calls.tracing import Outcome
from toolwire.core.definitions import HostedTool, full_name
from toolwire.core.messages import Message
from toolwire.core.parts import Image, Media, Part, Reasoning, Refusal, Text, ToolCall, ToolResult
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.runtime import jsonio


def of_request(request: Request[Any]) -> dict[str, str]:
    """The messages, the system text and the tools' names."""
    names = [full_name(tool) for tool in request.tools if not isinstance(tool, HostedTool)]
    return {
        "gen_ai.input.messages": _json(map(_message, request.messages)),
        "gen_ai.system_instructions": _json(map(_part, request.system)),
        "gen_ai.tool.definitions": _json({"type": "function", "name": name} for name in names),
    }


def of_outcome(outcome: Outcome) -> dict[str, str]:
    """A model's answer or a tool's result."""
    match outcome:
        case Response():
            reason = "tool_call" if outcome.finish_reason == "tool_calls" else outcome.finish_reason
            answer = {**_message(outcome.message), "finish_reason": reason}
            return {"gen_ai.output.messages": _json([answer])}
        case ToolResult():
            return {"gen_ai.tool.call.result": outcome.text}
    return {}


def _message(message: Message) -> dict[str, Any]:
    return {"role": message.role, "parts": [_part(part) for part in message.parts]}


def _part(part: Part) -> dict[str, Any]:
    """A part in the conventions' format. Media bytes, URLs and replay data are left out."""
    match part:
        case Text() | Refusal():
            return {"type": "text", "content": part.text}
        case Reasoning():
            return {"type": "reasoning", "content": part.text}
        case ToolCall():
            arguments = part.raw_arguments if part.arguments is None else part.arguments
            return {
                "type": "tool_call",
                "id": part.id,
                "name": full_name(part),
                "arguments": arguments,
            }
        case ToolResult():
            return {"type": "tool_call_response", "id": part.call_id, "response": part.text}
        case Media():
            return _media(part)
    return {"type": part.kind}


def _media(part: Media) -> dict[str, Any]:
    """The conventions' other media parts need the bytes or the URL, so those get a custom type."""
    kind = "image" if isinstance(part, Image) else part.bare_type.partition("/")[0]
    modality = kind if kind in ("image", "audio", "video") else "document"
    described = {"mime_type": part.media_type, "modality": modality}
    if part.file_id is None:
        return {"type": modality, **described}
    return {"type": "file", "file_id": part.file_id, **described}


def _json(values: Iterable[object]) -> str:
    return jsonio.dumps(list(values)).decode()
