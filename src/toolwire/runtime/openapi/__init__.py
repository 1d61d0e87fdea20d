"""What generated clients run on. The SDK itself does not import this package."""

from toolwire.runtime.limits import Timeouts
from toolwire.runtime.openapi.bodies import Body, Part
from toolwire.runtime.openapi.calls import Call, CallOptions, MethodOptions, Server, SuffixedOptions
from toolwire.runtime.openapi.client import BaseClient, Group, raw
from toolwire.runtime.openapi.downloads import Download, download
from toolwire.runtime.openapi.events import Events, EventStream, WatchEvent
from toolwire.runtime.openapi.paging import Paging
from toolwire.runtime.openapi.parameters import Parameter
from toolwire.runtime.openapi.replies import RawResponse
from toolwire.runtime.openapi.security import Scheme

__all__ = [
    "BaseClient",
    "Body",
    "Call",
    "CallOptions",
    "Download",
    "EventStream",
    "Events",
    "Group",
    "MethodOptions",
    "Paging",
    "Parameter",
    "Part",
    "RawResponse",
    "Scheme",
    "Server",
    "SuffixedOptions",
    "Timeouts",
    "WatchEvent",
    "download",
    "raw",
]
