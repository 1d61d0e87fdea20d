"""Reads a model's reply in the light of the request that it answers, with no I/O."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve, frozen
from multidict import CIMultiDict

from toolwire.core.messages import Message
from toolwire.core.response import Response
from toolwire.errors import OutputTruncatedError, RequestError, ToolwireError
from toolwire.plain import to_plain
from toolwire.prepare.plan import Plan
from toolwire.protocols.decoding.assembler import Assembler
from toolwire.protocols.decoding.reader import Reader
from toolwire.providers.base import Model
from toolwire.runtime import jsonio
from toolwire.runtime.limits import Limits
from toolwire.runtime.transport.failures import request_id


@frozen(eq=False, repr=False)
class Replies:
    """How to read one model's replies. `plan` is `None` if their request is not known."""

    model: Model
    plan: Plan | None
    limits: Limits

    def reader(self, *, raw: bool = False) -> Reader:
        """A reader for one reply."""
        plan, depth = self.plan, self.limits.max_depth
        names, restorers = plan.offered if plan else (None, None)
        max_tokens = plan.draft.request.max_tokens if plan else None
        stops = plan.draft.stop if plan else ()
        out = Assembler(self.model.target, restorers, depth, max_tokens, names, stops)
        return Reader(
            self.model.protocol, out, self.limits, raw=raw, echo=plan.echo if plan else None
        )

    def so_far(self, reader: Reader) -> Response[Any]:
        """The response built from what `reader` has read."""
        return reader.out.response(self.plan.prepared.warnings if self.plan else ())

    def with_output(self, response: Response[Any], earlier_text: str = "") -> Response[Any]:
        """`response` with its typed answer, if one was asked for and the turn is finished.

        Args:
            earlier_text: The text of the paused replies that this one continues.
        """
        self._check_own_cap(response)
        output = self.plan.draft.output if self.plan else None
        calling = response.finish_reason == "tool_calls" and response.tool_calls
        if output is None or calling or response.paused or response.running:
            return response
        whole = response
        if earlier_text:
            message = Message.assistant(earlier_text, response.message.parts)
            whole = evolve(response, message=message)
        return evolve(response, outputs=(output.parse(whole),))

    def _check_own_cap(self, response: Response[Any]) -> None:
        """Raise if the answer was cut off by a token limit that the caller did not set."""
        cap = self.plan.draft.own_max_tokens if self.plan else None
        if cap and (response.finish_reason, response.raw_finish_reason) == ("length", "max_tokens"):
            raise OutputTruncatedError(
                f"The answer was cut off at {cap:,} tokens, which is toolwire's default for "
                f"{self.model.id}. Set max_tokens.",
                response,
            )

    def whole(self, body: object, headers: Mapping[str, str] | None = None) -> Response[Any]:
        """The response in a complete body: JSON data or text, or a whole stream."""
        reader = self.reader()
        note_headers(reader, headers or {})
        try:
            reader.feed(_as_bytes(body))
            reader.close()
        except ToolwireError as error:
            error.partial = self.so_far(reader)
            raise
        return self.with_output(self.so_far(reader))


def note_headers(reader: Reader, headers: Mapping[str, str]) -> None:
    """Give the response its HTTP headers, as a copy that can be pickled."""
    reader.out.headers, reader.out.request_id = CIMultiDict(headers), request_id(headers)


def _as_bytes(body: Any) -> bytes:
    if isinstance(body, str):
        return body.encode(errors="surrogatepass")
    if isinstance(body, bytes | bytearray | memoryview):
        return bytes(body)
    if hasattr(body, "model_dump"):  # An object from a vendor's SDK.
        body = body.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    if not isinstance(data := body if type(body) is dict else to_plain(body), dict | list):
        raise RequestError(
            f"A reply's body is JSON data, text or bytes, not {type(body).__name__}."
        )
    if "custom_id" in data:
        raise RequestError(
            "This is a line of a batch's results. Pass the reply in it: "
            'line["response"]["body"] from OpenAI, or line["result"]["message"] from Anthropic.'
        )
    return jsonio.dumps(data)
