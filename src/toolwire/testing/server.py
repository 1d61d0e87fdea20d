"""The scripted server."""

from __future__ import annotations

import asyncio
import inspect
import itertools
import re
import threading
from collections import deque
from collections.abc import Callable
from ssl import SSLContext
from typing import TYPE_CHECKING, Self, get_args

from aiohttp import web
from attrs import evolve

from toolwire.core import checks
from toolwire.errors import RequestError
from toolwire.testing import delivery, websocket
from toolwire.testing.apis.framing import REQUEST_ID_HEADERS, Api, api_of
from toolwire.testing.apis.operations import operation_of
from toolwire.testing.batches import BatchStore
from toolwire.testing.connections import Connection, Listener
from toolwire.testing.files import FileStore
from toolwire.testing.payload import (
    Payload,
    corrupt,
    from_error,
    from_operation,
    from_raw,
    from_reply,
)
from toolwire.testing.refusals import refusal
from toolwire.testing.script import Answer, ErrorReply, RawReply, ReceivedRequest, Reply, ScriptItem
from toolwire.testing.state import ResponseStore

if TYPE_CHECKING:
    from toolwire.providers import Model

_RESPONSE_PATH = re.compile(r".*/responses/(?P<id>[^/]+)(?P<cancel>/cancel)?")


class ScriptedServer:
    """A server on a free loopback port that answers each request with its script's next item.

    Use it with `async with`, or with a plain `with`, which serves from a thread of its own for
    synchronous code. An exception in a scripted function is raised again on leaving.

    Args:
        default: The answer once the script is used up. Without one, that is HTTP 400.
        validate: Refuse the requests that a provider would, without using up an item. A
            `RawReply` or an `ErrorReply` is sent without checking the request.
        require_all: On leaving, raise `AssertionError` if the script was not used up.
        ssl: Serve HTTPS with this context.

    Attributes:
        requests: Everything received so far, refused requests included.
        batches: The batches that were created, and how later ones behave.
        files: The uploaded files, by id. The file APIs need no script.
    """

    def __init__(
        self,
        *script: ScriptItem,
        default: ScriptItem | None = None,
        validate: bool = True,
        require_all: bool = False,
        ssl: SSLContext | None = None,
    ) -> None:
        self.requests: list[ReceivedRequest] = []
        self.default = None if default is None else _checked(default, "default")
        self._script = deque(map(_checked, script))
        self._upgrade_errors: deque[ErrorReply] = deque()
        checks.flags(self, validate=validate, require_all=require_all)
        checks.argument(self, "ssl", ssl, SSLContext | None, "an ssl.SSLContext or None")
        self.files = FileStore()
        self.batches = BatchStore(self.files, self._answer_call)
        self._require_all = require_all
        self._thread: threading.Thread | None = None
        self._validate = validate
        self._ssl = ssl
        self._store = ResponseStore()
        self._serials = itertools.count(1)
        self._changed = asyncio.Event()
        self._failure: Exception | None = None
        self._port: int | None = None

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        self._listener = Listener(self._handle, self._changed.set)
        self._port = await self._listener.start(self._ssl)
        self.files.origin = self.url.removesuffix("/v1")
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._listener.stop()
        if self._failure is not None:
            raise self._failure
        if self._require_all and self._script and exc_info[0] is None:
            left, first = len(self._script), self._script[0]
            raise AssertionError(
                f"The script was not used up: {left} left, starting with {first!r}."
            )

    def __enter__(self) -> Self:
        loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=_serve, args=[loop], name="scripted", daemon=True)
        self._thread.start()
        return asyncio.run_coroutine_threadsafe(self.__aenter__(), loop).result()

    def __exit__(self, *exc_info: object) -> None:
        assert self._thread
        try:
            asyncio.run_coroutine_threadsafe(self.__aexit__(*exc_info), self._loop).result()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._thread = None

    @property
    def url(self) -> str:
        """The base URL, ending in `/v1`."""
        if self._port is None:
            raise RuntimeError("The server has not started. Use it with `async with`.")
        return f"{'https' if self._ssl else 'http'}://127.0.0.1:{self._port}/v1"

    @property
    def open_connections(self) -> int:
        """How many connections are open, those idle in a client's pool included."""
        return 0 if self._port is None else len(self._listener.open)

    def model(self, protocol: Api = "responses", id: str = "scripted") -> Model:
        """A model of OpenAI, Anthropic, Google or Bedrock that points here, with a dummy key."""
        from toolwire import providers

        checks.argument("model", "id", id, str, "a string")
        match protocol:
            case "responses":
                return providers.OpenAI(api_key="dummy-key", base_url=self.url).responses(id)
            case "chat":
                return providers.OpenAI(api_key="dummy-key", base_url=self.url).chat(id)
            case "messages":
                return providers.Anthropic(api_key="dummy-key", base_url=self.url).model(id)
            case "gemini":
                return providers.Google(api_key="dummy-key", base_url=self.url).model(id)
            case "converse":
                return providers.Bedrock(api_key="dummy-key", base_url=self.url).model(id)
        raise RequestError(f"protocol is one of {', '.join(get_args(Api))}, not {protocol!r}.")

    def script(self, *more: ScriptItem) -> None:
        """Append to the script."""
        self._script.extend(map(_checked, more))

    def refuse_upgrade(self, error: ErrorReply) -> None:
        """Answer the next attempt to open a WebSocket with this error."""
        self._upgrade_errors.append(error)

    def forget(self) -> None:
        """Forget every earlier response, as when a provider's stored responses expire."""
        self._store.clear()

    def disconnect(self) -> None:
        """Drop every open connection, as a restart does."""
        if self._thread:
            self._loop.call_soon_threadsafe(self._listener.disconnect)
        else:
            self._listener.disconnect()

    async def idle(self, timeout: float = 5) -> None:
        """Wait until clients have closed every connection."""
        if not await self._wait(lambda: not self.open_connections, timeout):
            raise TimeoutError(
                f"Connections still open after {timeout} s: {self.open_connections}."
            )

    async def received(self, count: int = 1, timeout: float = 5) -> None:
        """Wait until `requests` holds `count` requests."""
        if not await self._wait(lambda: len(self.requests) >= count, timeout):
            raise TimeoutError(f"{len(self.requests)} of {count} requests came in {timeout} s.")

    async def _wait(self, done: Callable[[], bool], timeout: float) -> bool:
        if self._thread and self._thread is not threading.current_thread():
            waiting = asyncio.run_coroutine_threadsafe(self._wait(done, timeout), self._loop)
            return await asyncio.wrap_future(waiting)
        try:
            async with asyncio.timeout(timeout):
                while not done():
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            return False
        return True

    async def _handle(self, request: web.BaseRequest, connection: Connection) -> web.StreamResponse:
        if connection.close_on_next_request:
            connection.transport.close()
            return web.Response()
        received = ReceivedRequest(
            method=request.method,
            path=request.raw_path.partition("?")[0],
            query=dict(request.query),
            headers=request.headers,
            body=await request.content.read() if request.can_read_body else b"",
            connection=connection.number,
        )
        api = "responses" if _RESPONSE_PATH.fullmatch(received.path) else api_of(received.path)
        if api != "responses" or request.headers.get("upgrade", "").lower() != "websocket":
            payload = await self._answer(received)
        elif self._upgrade_errors:
            payload = from_error(api, self._upgrade_errors.popleft())
        else:
            return await websocket.serve(request, connection, received, self._answer)
        return await delivery.over_http(request, connection, corrupt(api, payload))

    async def _answer(self, request: ReceivedRequest) -> Payload:
        self.requests.append(request)
        self._changed.set()
        return (
            self._follow_up(request)
            or await self._file_or_batch(request)
            or await self._answer_call(request)
        )

    async def _answer_call(self, request: ReceivedRequest) -> Payload:
        api, serial = api_of(request.path), next(self._serials)
        try:
            return self._render(api, await self._choose(api, request), request, serial)
        except Exception as error:
            self._failure = self._failure or error
            return from_error(api, _script_error("script_failed", f"The script raised {error!r}."))

    def _follow_up(self, request: ReceivedRequest) -> Payload | None:
        """Retrieve, resume or cancel a response that this server made."""
        path = _RESPONSE_PATH.fullmatch(request.path)
        if path is None or (stored := self._store.find(path["id"], request)) is None:
            return None
        if request.method != ("POST" if path["cancel"] else "GET"):
            return None
        return stored.cancel() if path["cancel"] else stored.retrieve(request)

    @property
    def _next_item(self) -> ScriptItem | None:
        return self._script[0] if self._script else self.default

    async def _file_or_batch(self, request: ReceivedRequest) -> Payload | None:
        """Answer a file or batch API, unless the next item is meant for this request."""
        if isinstance(self._next_item, RawReply):
            return None
        # A scripted error fails a file request. In a batch job it waits for the batch's requests.
        fails = self._script and isinstance(self._script[0], ErrorReply)
        if fails and not self.batches.uses(request):
            return await self.batches.answer(request)
        return self.files.answer(request) or await self.batches.answer(request)

    async def _choose(self, api: Api | None, request: ReceivedRequest) -> Answer:
        item = self._next_item
        if not isinstance(item, RawReply | ErrorReply):
            if (error := self._refusal(api, request, any_path=callable(item))) is not None:
                return error
            if request.method == "WEBSOCKET" and request.json.get("generate") is False:
                return Reply()
            if operation_of(request) == "count":
                return await self._count(item, request)
        if item is None:
            return _script_error(
                "script_exhausted", "The script is used up. Add to it, or set default=."
            )
        if self._script:
            self._script.popleft()
        return await _evaluate(item, request)

    async def _count(self, item: ScriptItem | None, request: ReceivedRequest) -> Answer:
        """A count leaves the script alone, unless a function gives exact bytes or an error."""
        answer = await _evaluate(item, request) if callable(item) else None
        if not isinstance(answer, RawReply | ErrorReply):
            return Reply()
        if self._script and self._script[0] is item:
            self._script.popleft()
        return answer

    def _refusal(
        self, api: Api | None, request: ReceivedRequest, *, any_path: bool
    ) -> ErrorReply | None:
        if api is None or request.method == "GET":
            return None if any_path else _no_route(request)
        if not isinstance(request.json, dict):
            return ErrorReply(400, "The request's body is not a JSON object.", code="invalid_json")
        if not self._validate:
            return None
        return self.files.refusal(request) or refusal(api, request, self._store)

    def _render(
        self, api: Api | None, answer: Answer, request: ReceivedRequest, serial: int
    ) -> Payload:
        if isinstance(answer, RawReply):
            return from_raw(api, answer)
        if header := REQUEST_ID_HEADERS.get(api):
            answer = evolve(answer, headers={header: f"req_{serial}", **answer.headers})
        if isinstance(answer, ErrorReply):
            return from_error(api, answer)
        if api is None:
            return from_error(api, _no_route(request))
        if operation_of(request):
            return from_operation(api, answer, request, serial)
        if api == "responses":
            return self._store.create(answer, request, serial)
        return from_reply(api, answer, request, serial)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:  # It cleans up after the loop stops.
        runner.get_loop().run_forever()


async def _evaluate(item: ScriptItem, request: ReceivedRequest) -> Answer:
    if callable(item):
        result = item(request)
        item = await result if inspect.isawaitable(result) else result
    if not isinstance(item, str | Answer):
        raise TypeError(f"A scripted function must return a reply, not {item!r}.")
    return Reply(item) if isinstance(item, str) else item


def _checked(item: ScriptItem, name: str = "script") -> ScriptItem:
    if not (isinstance(item, str | Answer) or callable(item)):
        raise RequestError(
            f"A {name} cannot hold a {type(item).__name__}. It takes strings, Reply, RawReply, "
            "ErrorReply and functions of the request, each as its own argument."
        )
    return item


def _script_error(code: str, message: str) -> ErrorReply:
    return ErrorReply(400, message, code=code, headers={"x-should-retry": "false"})


def _no_route(request: ReceivedRequest) -> ErrorReply:
    if path := _RESPONSE_PATH.fullmatch(request.path):
        return ErrorReply(404, f"No response has the id {path['id']!r}.")
    return ErrorReply(
        404,
        f"Nothing answers {request.method} {request.path}. A Reply answers a model call on "
        "Responses, Chat, Messages, Gemini or Converse; script a RawReply for anything else.",
    )
