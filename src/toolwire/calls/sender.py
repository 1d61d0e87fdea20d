"""What a client sends its requests with: its transport, policies and tracer."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from attrs import Factory, evolve, frozen

from toolwire.calls.attempts import Attempts, Billed, OnCharge
from toolwire.calls.call import Batches, Channel, ModelCall, over_http
from toolwire.calls.pacing import Gate, Pace
from toolwire.calls.stream import Stream
from toolwire.calls.tracing import Span
from toolwire.core import checks
from toolwire.core.definitions import OutputT
from toolwire.core.messages import Message
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.errors import DecodeError, OutputError, ToolwireError
from toolwire.prepare.plan import Plan, Policy, extend_url, plan
from toolwire.prepare.policies import apply_policies, check_model
from toolwire.protocols.responses.echo import Echo
from toolwire.providers.models import Model
from toolwire.runtime import jsonio, unstructure
from toolwire.runtime.transport.auth import HttpRequest
from toolwire.runtime.transport.connections import max_connections
from toolwire.runtime.transport.failures import parse_error_body, provider_error
from toolwire.runtime.transport.http import Transport
from toolwire.runtime.transport.reply import HttpReply

if TYPE_CHECKING:
    from toolwire.calls.sealed import Refused
    from toolwire.calls.websocket import WebSocketChannel
    from toolwire.protocols.operation import Operation

T = TypeVar("T")

_MAX_IDLE_GATES = 1024
_MAX_CHARGED_IDS = 10_000
_CALLBACK_SECONDS = 30  # How long closing waits for `on_charge`.
# A path that begins with "/../" replaces the last segment of the base URL, such as "/v1".
_PARENT_SEGMENT = r"(?:(?<!/)/[^/]+)?/\.\./"


@frozen(eq=False, repr=False)
class Sender:
    """Begins model calls, and performs other operations.

    Attributes:
        raw: As for `Client.stream`, and so is `partial`.
        socket: Shared by the calls of one stream or run.
    """

    transport: Transport
    policies: Sequence[Policy]
    tracer: Span
    on_charge: OnCharge | None = None
    pace: Pace = Factory(Pace)
    _gates: dict[tuple[Any, ...], Gate] = Factory(dict)
    _charged: dict[str | None, None] = Factory(dict)
    _callbacks: set[asyncio.Future[object]] = Factory(set)
    _recoveries: list[Refused] = Factory(list)
    echo: Echo = Factory(Echo)
    raw: bool = False
    partial: bool = False
    socket: WebSocketChannel | None = None

    def with_options(self, owner: str, *, raw: bool, partial: bool, websocket: bool) -> Self:
        """A sender for one stream or run. `owner` names the function that was given the flags."""
        if raw is partial is websocket is False:
            return self
        checks.arguments(
            owner, bool, "True or False", raw=raw, partial=partial, websocket=websocket
        )
        socket = None
        if websocket:
            from toolwire.calls.websocket import WebSocketChannel

            socket = WebSocketChannel()
        return evolve(self, raw=raw, partial=partial, socket=socket)

    def plan(self, model: Model, request: Request[Any] | str, *, stream: bool = False) -> Plan:
        """`request` as it would be sent."""
        return plan(model, request, (*self.policies, *self._recoveries), stream=stream)

    def rewritten(self, model: Model, request: Request[Any]) -> Request[Any]:
        """`request` as the policies leave it."""
        return apply_policies(model, request, self.policies).request

    def begin(
        self,
        model: Model,
        request: Request[Any] | str,
        *last: Policy,
        stored: Sequence[Message] = (),
    ) -> ModelCall:
        """Prepare a streamed call. The `last` rewrites are applied after the client's policies.

        Args:
            stored: The messages before the request's, which the provider holds.
        """

        def make_plan() -> Plan:
            policies: Sequence[Policy] = (*self.policies, *last, *self._recoveries)
            return plan(model, request, policies, stream=True, stored=stored)

        channel: Channel = self.socket if self.socket and self.socket.serves(model) else over_http
        return ModelCall(self, make_plan(), channel, replan=make_plan)

    def stream(self, model: Model, request: Request[OutputT] | str) -> Stream[OutputT]:
        """One model call, as events."""
        call = self.begin(model, request)
        return Stream(call, self.closing(call.batches(self.tracer)))

    async def generate(
        self, model: Model, request: Request[OutputT] | str, *, stream: bool = True
    ) -> Response[OutputT]:
        """One model call, collected."""
        check_model(model)
        await self.gate(model, {}).stagger()
        make_plan = partial(self.plan, model, request, stream=stream)
        call = ModelCall(self, make_plan(), over_http, unseen=True, replan=make_plan)
        return await call.collect()

    async def recovering(
        self, model: Model, request: Request[Any] | str, send: Callable[[Plan], Awaitable[T]]
    ) -> T:
        """`send` the plan for `request`, and once more without encrypted items that are refused."""
        first = self.plan(model, request)
        try:
            return await send(first)
        except ToolwireError as error:
            if not self.learn_refusal(first, error):
                raise
        return await send(self.plan(model, request))

    def learn_refusal(self, refused: Plan, error: ToolwireError) -> bool:
        """Note it if `error` refuses encrypted items. True if a new plan would omit some."""
        from toolwire.calls.sealed import Refused, is_unreadable

        if error.side_effect or not is_unreadable(error):
            return False
        self._recoveries[:] = self._recoveries or [Refused()]
        return self._recoveries[0].learn(refused.model, refused.draft.request)

    def forget_reply(self) -> None:
        """Send the whole history next time, because its last reply was edited or dropped."""
        if self.socket:
            self.socket.forget()

    def closing(self, batches: Batches) -> Batches:
        """`batches`, closing any WebSocket after them."""
        return self.socket.closed_after(batches) if self.socket else batches

    def gate(self, model: Model, headers: Mapping[str, str]) -> Gate:
        """The gate for a model and key. A key in a call's `headers` replaces the provider's."""
        provider, gates = model.provider, self._gates
        key: object = (
            headers.get(provider.key_header) or headers.get("authorization") or provider.key()
        )
        key = key if isinstance(key, Hashable) else id(key)
        name = (asyncio.get_running_loop(), provider.base_url, model.id, key)
        if (gate := gates.get(name)) is None:
            if len(gates) % _MAX_IDLE_GATES == 0:
                for idle in [other for other, gate in list(gates.items()) if gate.is_idle]:
                    gates.pop(idle, None)
            # One model never takes all the connections, so its line cannot hold up another's.
            max_open = max_connections() * 3 // 4
            gate = gates[name] = Gate(self.pace, self.transport.backoff, max_open)
        return gate

    async def close(self) -> None:
        """Close the connections. Calls that are reading from them, or waiting for one, raise."""
        self.transport.connections.closed = True
        for name in [name for name in list(self._gates) if name[0] is asyncio.get_running_loop()]:
            self._gates.pop(name).open_wide()
        await self.transport.close()
        event_loop, own = asyncio.get_running_loop(), asyncio.current_task()
        if left := [task for task in self._callbacks - {own} if task.get_loop() is event_loop]:
            await asyncio.wait(left, timeout=_CALLBACK_SECONDS)

    async def finish(self, callback: Awaitable[object]) -> None:
        """Await `on_charge`. It goes on if the call is cancelled, so that no charge is lost."""
        task = asyncio.ensure_future(callback)
        self._callbacks.add(task)
        task.add_done_callback(self._callbacks.discard)
        await asyncio.wait([task])  # Unlike `shield`, this leaves a later failure to be logged.
        task.result()

    def is_first_charge(self, response: Response[Any]) -> bool:
        """Note that a background response has ended, and say whether that is news."""
        is_new = response.id not in self._charged
        self._charged[response.id] = None
        if len(self._charged) > _MAX_CHARGED_IDS:
            del self._charged[next(iter(self._charged))]
        return is_new

    async def perform(
        self,
        model: Model,
        operation: Operation[T],
        like: Plan | None = None,
        *,
        bill: Callable[[T], Response[Any]] | None = None,
        check: Callable[[T], None] | None = None,
    ) -> T:
        """Send an operation that is safe to repeat, and parse its reply. It is retried whole.

        Args:
            like: A model call whose headers and query parameters go with the operation.
            bill: Gives the usage in a reply, if the operation is not free.
            check: Raises if the reply cannot be used. It is charged all the same.
        """
        request = to_http(model, operation, like)
        billed: list[Response[Any]] = []  # The current attempt's reply, once it has been read.

        def parse(data: Any, headers: Mapping[str, str]) -> T:
            try:
                result = operation.parse(data, headers)
            except OverflowError:
                raise DecodeError("The reply has a number too large for a float.") from None
            except OutputError as error:
                billed.append(error.response)
                raise
            if bill:
                billed.append(bill(result))
            if check:
                check(result)
            return result

        def read() -> Billed:
            return (
                (billed.pop(), True) if billed else (Response(message=Message.assistant()), False)
            )

        attempts = Attempts(self, model, request.headers, is_free=bill is None)
        return await attempts.call(request, partial(_parsed, parse), read if bill else None)


def to_http(model: Model, operation: Operation[Any], like: Plan | None) -> HttpRequest:
    """The request for an operation, with the headers and query of the model call `like`."""
    headers = like.headers if like else model.provider.headers(model, Request(()))
    query = (like and like.draft.request.extra_query) or {}
    path = model.route.prefix + operation.path
    url = extend_url(model.provider.base_url, path, {**operation.query, **query})
    if operation.path.startswith("/../"):
        url = re.sub(_PARENT_SEGMENT, "/", url, count=1)
    body = None if operation.body is None else jsonio.dumps(unstructure(operation.body))
    sources = ({"content-type": "application/json"} if body else {}, operation.headers, headers)
    merged = {name.lower(): value for source in sources for name, value in source.items()}
    return HttpRequest(operation.method, url, merged, body, model.provider.authenticate)


async def _parsed(parse: Callable[[Any, Mapping[str, str]], T], reply: HttpReply) -> T:
    body = await reply.read_all()
    try:
        data = jsonio.loads(body, reply.limits.max_depth)
        if isinstance(data, dict) and data.get("error"):  # Some gateways fail with status 200.
            raise provider_error(data)
        return parse(data, reply.headers)
    except DecodeError as error:
        error.body = parse_error_body(body)
        raise
