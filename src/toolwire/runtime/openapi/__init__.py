"""What generated clients run on. The SDK itself does not import this package."""

from toolwire.runtime.openapi.bodies import Body, Part
from toolwire.runtime.openapi.client import BaseClient, Call, CallOptions, Server
from toolwire.runtime.openapi.events import Events, EventStream
from toolwire.runtime.openapi.parameters import Parameter
from toolwire.runtime.openapi.security import Scheme

__all__ = [
    "BaseClient",
    "Body",
    "Call",
    "CallOptions",
    "EventStream",
    "Events",
    "Parameter",
    "Part",
    "Scheme",
    "Server",
]
