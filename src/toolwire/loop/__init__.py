"""The tool loop as a state machine, with no I/O, no asyncio and no clock.

A driver holds a `RunState`, asks `next_action` what to do, does it, and reports what happened with
one of the functions here, which returns the next state. `toolwire.driver` is the one that
`Client.run` and stored runs use.
"""

from toolwire.loop.calls import OpenCall, recovered
from toolwire.loop.conversation import outgoing
from toolwire.loop.machine import (
    Action,
    AnswerCalls,
    CallModel,
    Finish,
    decide,
    finish,
    next_action,
    next_request,
    record_reply,
    record_result,
    record_start,
    resume,
)
from toolwire.loop.state import RunState
from toolwire.loop.steering import NextStep, adopt
from toolwire.signals import DEFER, STOP

__all__ = [
    "DEFER",
    "STOP",
    "Action",
    "AnswerCalls",
    "CallModel",
    "Finish",
    "NextStep",
    "OpenCall",
    "RunState",
    "adopt",
    "decide",
    "finish",
    "next_action",
    "next_request",
    "outgoing",
    "record_reply",
    "record_result",
    "record_start",
    "recovered",
    "resume",
]
