"""Models that are never called, and images of any size."""

import struct
import zlib

from toolwire import Client, Message, Request, ToolCall, ToolDefinition, ToolResult, providers

OBJECT = {"type": "object", "properties": {}, "additionalProperties": False}
LOOK = ToolDefinition("look", "Look.", OBJECT)


def model(spec, **known):
    return providers.model(spec, base_url="http://127.0.0.1/v1", **known)


def prepare(spec, messages="Hi", *, policy=(), **settings):
    target = model(spec) if isinstance(spec, str) else spec
    request = messages if isinstance(messages, Request) else Request(messages, **settings)
    return Client(policy=policy).prepare(target, request)


def png(width=1, height=1, padding=0):
    """A PNG's header, which is all that is read, and `padding` more bytes."""
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    return b"\x89PNG\r\n\x1a\n" + chunk + bytes(padding)


def exchange(content, id="call00001", **result):
    """A call to `LOOK`, and its result."""
    answer = ToolResult(id, "look", content, **result)
    return [Message("assistant", ToolCall(id, "look", {})), Message("tool", answer)]


def at(body, paths):
    """The value at the first of these dotted paths that has one."""
    for path in paths.split():
        value = body
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value not in (None, []):
            return value
    return None
