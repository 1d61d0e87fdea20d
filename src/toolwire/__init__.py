"""An asyncio SDK for streaming LLM calls with tools."""

import logging
from typing import TYPE_CHECKING

from toolwire.calls.pacing import Pace
from toolwire.calls.stream import Stream
from toolwire.client import Client
from toolwire.core.charge import Charge
from toolwire.core.definitions import (
    ForcedTool,
    FreeformTool,
    HostedTool,
    Namespace,
    Output,
    ToolDefinition,
    ToolSearch,
)
from toolwire.core.events import (
    CitationAdded,
    Event,
    HandedOff,
    HostedItemDone,
    NestedEvent,
    PartialArguments,
    PartialOutput,
    RawEvent,
    ReasoningDelta,
    RefusalDelta,
    ResponseDone,
    StepRestarted,
    TextDelta,
    ToolCallDelta,
    ToolCallDone,
    ToolCallPending,
    ToolCallStarted,
    ToolProgress,
    ToolResultReady,
)
from toolwire.core.messages import Message
from toolwire.core.parts import (
    CacheHint,
    Citation,
    File,
    HostedItem,
    Image,
    Part,
    Reasoning,
    Refusal,
    Replay,
    Text,
    ToolCall,
    ToolResult,
)
from toolwire.core.request import Request
from toolwire.core.response import Response, RunResult, Step, Usage
from toolwire.errors import (
    AuthenticationError,
    ConfigurationError,
    ContentPolicyError,
    ContextOverflowError,
    DecodeError,
    HistoryError,
    IncompleteStreamError,
    LimitError,
    NotModifiedError,
    OutputError,
    OutputMismatchError,
    OutputRefusedError,
    OutputTruncatedError,
    PaginationError,
    ProviderError,
    QuotaError,
    RateLimitError,
    RequestError,
    RequestTimeoutError,
    RunCancelledError,
    RunError,
    SchemaError,
    SchemaRefusedError,
    ServerError,
    SignInRequiredError,
    ToolDefinitionError,
    ToolError,
    ToolwireError,
    TransportError,
)
from toolwire.lazy import lazy_exports
from toolwire.prepare.plan import Policy, PreparedRequest
from toolwire.profiles import Profile
from toolwire.providers import Model
from toolwire.runtime.limits import Limits
from toolwire.runtime.transport.retry import Backoff
from toolwire.terminal import confirm, printable
from toolwire.tools import Tool, ToolContext, to_definitions

if TYPE_CHECKING:
    from toolwire.core.compaction import Compacted
    from toolwire.core.embeddings import Embeddings, PartialEmbeddings
    from toolwire.core.json_forms import from_json, to_json
    from toolwire.core.storage import dumps, loads
    from toolwire.driver.agent import Agent, Decision, current_agent
    from toolwire.driver.run import Run
    from toolwire.loop import DEFER, STOP, NextStep, RunState
    from toolwire.operations.jobs.job import Job
    from toolwire.protocols.importing import from_wire
    from toolwire.tools.running import dispatch
else:  # A program that makes only single calls starts sooner without these.
    __getattr__, __dir__ = lazy_exports(
        globals(),
        {
            "from_wire": "toolwire.protocols.importing",
            "dispatch": "toolwire.tools.running",
            "Compacted": "toolwire.core.compaction",
            "Embeddings": "toolwire.core.embeddings",
            "Job": "toolwire.operations.jobs.job",
            "PartialEmbeddings": "toolwire.core.embeddings",
            "Run": "toolwire.driver.run",
            **dict.fromkeys(["Agent", "Decision", "current_agent"], "toolwire.driver.agent"),
            **dict.fromkeys(["from_json", "to_json"], "toolwire.core.json_forms"),
            **dict.fromkeys(["dumps", "loads"], "toolwire.core.storage"),
            **dict.fromkeys(["DEFER", "STOP", "NextStep", "RunState"], "toolwire.loop"),
        },
    )

__all__ = [
    "DEFER",
    "STOP",
    "Agent",
    "AuthenticationError",
    "Backoff",
    "CacheHint",
    "Charge",
    "Citation",
    "CitationAdded",
    "Client",
    "Compacted",
    "ConfigurationError",
    "ContentPolicyError",
    "ContextOverflowError",
    "Decision",
    "DecodeError",
    "Embeddings",
    "Event",
    "File",
    "ForcedTool",
    "FreeformTool",
    "HandedOff",
    "HistoryError",
    "HostedItem",
    "HostedItemDone",
    "HostedTool",
    "Image",
    "IncompleteStreamError",
    "Job",
    "LimitError",
    "Limits",
    "Message",
    "Model",
    "Namespace",
    "NestedEvent",
    "NextStep",
    "NotModifiedError",
    "Output",
    "OutputError",
    "OutputMismatchError",
    "OutputRefusedError",
    "OutputTruncatedError",
    "Pace",
    "PaginationError",
    "Part",
    "PartialArguments",
    "PartialEmbeddings",
    "PartialOutput",
    "Policy",
    "PreparedRequest",
    "Profile",
    "ProviderError",
    "QuotaError",
    "RateLimitError",
    "RawEvent",
    "Reasoning",
    "ReasoningDelta",
    "Refusal",
    "RefusalDelta",
    "Replay",
    "Request",
    "RequestError",
    "RequestTimeoutError",
    "Response",
    "ResponseDone",
    "Run",
    "RunCancelledError",
    "RunError",
    "RunResult",
    "RunState",
    "SchemaError",
    "SchemaRefusedError",
    "ServerError",
    "SignInRequiredError",
    "Step",
    "StepRestarted",
    "Stream",
    "Text",
    "TextDelta",
    "Tool",
    "ToolCall",
    "ToolCallDelta",
    "ToolCallDone",
    "ToolCallPending",
    "ToolCallStarted",
    "ToolContext",
    "ToolDefinition",
    "ToolDefinitionError",
    "ToolError",
    "ToolProgress",
    "ToolResult",
    "ToolResultReady",
    "ToolSearch",
    "ToolwireError",
    "TransportError",
    "Usage",
    "confirm",
    "current_agent",
    "dispatch",
    "dumps",
    "from_json",
    "from_wire",
    "loads",
    "printable",
    "to_definitions",
    "to_json",
]

logging.getLogger("toolwire").addHandler(logging.NullHandler())
