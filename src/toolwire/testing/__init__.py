"""A scripted loopback server, for testing applications without a model or a network."""

from toolwire.testing.faults import (
    CloseConnection,
    Drip,
    EarlyEnd,
    Fault,
    HtmlPage,
    MalformedEvent,
    Reset,
    Stall,
    StreamError,
)
from toolwire.testing.script import Call, ErrorReply, RawReply, ReceivedRequest, Reply, ScriptItem
from toolwire.testing.server import ScriptedServer

__all__ = [
    "Call",
    "CloseConnection",
    "Drip",
    "EarlyEnd",
    "ErrorReply",
    "Fault",
    "HtmlPage",
    "MalformedEvent",
    "RawReply",
    "ReceivedRequest",
    "Reply",
    "Reset",
    "ScriptItem",
    "ScriptedServer",
    "Stall",
    "StreamError",
]
