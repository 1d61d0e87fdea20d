"""Starts the model calls of one `stream` or `run`, which may share a WebSocket."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from toolwire.calls.call import Batches, ModelCall
from toolwire.calls.channels import Channel, over_http
from toolwire.core.messages import Message
from toolwire.core.request import Request
from toolwire.core.reuse import Memo
from toolwire.prepare.plan import Policy, plan
from toolwire.prepare.policies import apply_policies
from toolwire.providers.base import Model
from toolwire.runtime.transport.http import Transport

if TYPE_CHECKING:
    from toolwire.calls.websocket import WebSocketChannel


class Caller:
    """Prepares streamed calls under a client's policies."""

    def __init__(
        self,
        transport: Transport,
        policies: Sequence[Policy],
        *,
        memo: Memo | None = None,
        raw: bool = False,
        partial: bool = False,
        websocket: bool = False,
    ) -> None:
        self._transport = transport
        self._policies = policies
        self._memo = memo
        self._extras = {"raw": raw, "partial": partial}
        self._first_model: Model | None = None
        self._socket: WebSocketChannel | None = None
        if websocket:
            from toolwire.calls import websocket as module

            self._socket = module.WebSocketChannel()

    def rewritten(self, model: Model, request: Request[Any]) -> Request[Any]:
        """`request` as the policies leave it."""
        return apply_policies(model, request, self._policies).request

    def begin(
        self,
        model: Model,
        request: Request[Any] | str,
        *last: Policy,
        stored: Sequence[Message] = (),
    ) -> ModelCall:
        """Prepare a call. The `last` rewrites are applied after the client's policies.

        Args:
            stored: The messages before the request's, which the provider holds.
        """
        policies = (*self._policies, *last)
        planned = plan(model, request, policies, stream=True, stored=stored, memo=self._memo)
        self._first_model = self._first_model or model
        channel: Channel = over_http
        # A model that a hook brought in uses the WebSocket only if its protocol has one.
        if self._socket and (model is self._first_model or model.protocol.stateful):
            channel = self._socket
        return ModelCall(self._transport, planned, channel, **self._extras)

    def forget_reply(self) -> None:
        """Send the whole history next time, because it no longer has the last reply as it came."""
        if self._socket:
            self._socket.forget()

    def forget_work(self) -> None:
        """Free what was kept for preparing later steps."""
        if self._memo:
            self._memo.clear()

    def closing(self, batches: Batches) -> Batches:
        """`batches`, closing any WebSocket after them."""
        return self._socket.closed_after(batches) if self._socket else batches
