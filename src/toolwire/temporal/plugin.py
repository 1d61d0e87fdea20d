"""The plugin that sets up Temporal's client and workers for toolwire."""

import dataclasses
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from typing import Any, get_args, get_origin

from temporalio import converter
from temporalio.plugin import SimplePlugin
from temporalio.worker import Worker, WorkerConfig, WorkflowRunner
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from toolwire.client import Client
from toolwire.core import checks
from toolwire.core.events import Event
from toolwire.core.json_forms import from_json, to_json
from toolwire.core.messages import Message
from toolwire.core.parts import Part
from toolwire.core.response import Response, Usage
from toolwire.driver.agent import Agent
from toolwire.errors import ToolwireError
from toolwire.runs.log import open_store
from toolwire.runs.worker import check_agents
from toolwire.stores import Location
from toolwire.temporal.activities import HEARTBEAT_INTERVAL, Activities
from toolwire.temporal.nested import Outcome, outcome_from_json, outcome_to_json
from toolwire.temporal.runs import DEFAULT_STORE
from toolwire.temporal.workflow import RunWorkflow

# These import lazily, which the sandbox would otherwise repeat for each workflow, or refuse.
_PASSED_THROUGH = ("toolwire", "attr", "attrs", "cattrs")
_VALUES = (
    Message,
    Response,
    Usage,
    *get_args(Part),
    *(get_origin(e) or e for e in get_args(Event)),
)


class AgentPlugin(SimplePlugin):
    """Give this to Temporal's `Client.connect`, and that client's workers run these agents.

    With no agents, it only lets the application's own workflows use toolwire.

    Args:
        store: Where runs are kept. All workers and callers must use the same.
        client: Makes the model calls, and is never closed. By default, one of the plugin's own.
    """

    def __init__(
        self,
        agents: Mapping[str, Agent[Any, Any]] | None = None,
        *,
        store: Location = DEFAULT_STORE,
        client: Client | None = None,
    ) -> None:
        agents = check_agents(self, {} if agents is None else agents)
        checks.argument(self, "client", client, Client | None, "toolwire's Client, not Temporal's")
        self._store = open_store(store) if agents else None
        self._client, self._owns_client = client or Client(), client is None
        self._workers = 0
        ours = self._store and Activities(agents, self._store, self._client)
        super().__init__(
            "toolwire",
            data_converter=_with_our_values,
            activities=[ours.call_model, ours.answer_calls] if ours else None,
            # Also with no agents, for a `Replayer`.
            workflows=[RunWorkflow],
            workflow_runner=_passing_through,
            # Any other exception makes Temporal retry the workflow's task without end.
            workflow_failure_exception_types=[ToolwireError],
        )

    def configure_worker(self, config: WorkerConfig) -> WorkerConfig:
        """Register the agents. Heartbeats are sent often, since they carry cancellations."""
        if self._store:
            often = timedelta(seconds=HEARTBEAT_INTERVAL)
            given = config.get("max_heartbeat_throttle_interval", often)
            config["max_heartbeat_throttle_interval"] = min(given, often)
        return super().configure_worker(config)

    async def run_worker(self, worker: Worker, next: Callable[[Worker], Awaitable[None]]) -> None:
        """Check the store, run the worker, and close what we opened after the last one."""
        if self._store:
            await self._store.check()
        if self._owns_client:
            await self._client.__aenter__()
        self._workers += 1
        try:
            await next(worker)
        finally:
            self._workers -= 1
            if self._owns_client and not self._workers:
                await self._client.aclose()
            if self._store and not self._workers:
                await self._store.aclose()


def _passing_through(runner: WorkflowRunner | None) -> WorkflowRunner:
    runner = runner or SandboxedWorkflowRunner()
    if not isinstance(runner, SandboxedWorkflowRunner):
        return runner
    restrictions = runner.restrictions.with_passthrough_modules(*_PASSED_THROUGH)
    return dataclasses.replace(runner, restrictions=restrictions)


def _with_our_values(given: converter.DataConverter | None) -> converter.DataConverter:
    """Temporal's default converter learns our values. An application's own stays as it is."""
    given = given or converter.DataConverter.default
    if given.payload_converter_class is not converter.DefaultPayloadConverter:
        return given
    return dataclasses.replace(given, payload_converter_class=_PayloadConverter)


class _Encoder(converter.AdvancedJSONEncoder):
    def default(self, o: Any) -> Any:
        if isinstance(o, Outcome):
            return outcome_to_json(o)
        return to_json(o) if isinstance(o, _VALUES) else super().default(o)


class _Decoder(converter.JSONTypeConverter):
    def to_typed_value(self, hint: type, value: Any) -> Any:
        if (get_origin(hint) or hint) is Outcome:
            return outcome_from_json(value, *get_args(hint))
        if hint not in _VALUES:
            return converter.JSONTypeConverter.Unhandled
        if not isinstance(found := from_json(value), hint):
            raise TypeError(f"Expected {hint.__name__}, found {type(found).__name__}.")
        return found


class _PayloadConverter(converter.CompositePayloadConverter):
    def __init__(self) -> None:
        plain = converter.JSONPlainPayloadConverter
        ours = plain(encoder=_Encoder, custom_type_converters=[_Decoder()])
        defaults = converter.DefaultPayloadConverter.default_encoding_payload_converters
        super().__init__(*(ours if isinstance(one, plain) else one for one in defaults))
