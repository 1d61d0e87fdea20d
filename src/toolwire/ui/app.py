"""`chat_app`: the routes, and the checks that every request passes first."""

import inspect
from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import partial
from typing import Any, Literal, TypeAlias, TypeVar
from uuid import UUID

from attrs import frozen

from toolwire.core import checks
from toolwire.errors import RequestError
from toolwire.extras import needs_extra
from toolwire.runs import BaseRuns
from toolwire.runs.log import Deleted
from toolwire.runtime import jsonio
from toolwire.stores import TemporaryError
from toolwire.ui.ag_ui import AgUiStream
from toolwire.ui.ai_sdk import AiSdkStream
from toolwire.ui.chats import Chat, Chats, DecisionError, Explain, no_such_chat
from toolwire.ui.posts import PostError, check_chat_id
from toolwire.ui.stream import Stream
from toolwire.ui.transcript import ToolNames, Transcript, check_names

with needs_extra("ui"):
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.requests import ClientDisconnect, Request
    from starlette.responses import PlainTextResponse, Response
    from starlette.routing import Route

    from toolwire.ui.responses import EventsResponse

T = TypeVar("T")

UserId: TypeAlias = str | int | UUID | None
User: TypeAlias = Callable[[Request], UserId | Awaitable[UserId]]
Handler: TypeAlias = Callable[[Request, Chats], Awaitable[Response]]

_STREAMS: Mapping[str, type[Stream]] = {"ai-sdk": AiSdkStream, "ag-ui": AgUiStream}
_PRIVATE = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_MOST_LISTED = 1000

# A turn may end between a page's request for the messages and its request for the stream. This
# cookie, set by the first, makes the second send the whole answer instead of a 204.
_UNFINISHED = "toolwire-unfinished-"
_UNFINISHED_SECONDS = 60


def chat_app(
    runs: BaseRuns,
    agent: str,
    *,
    user: User,
    protocol: Literal["ai-sdk", "ag-ui"] = "ai-sdk",
    hide_arguments: ToolNames = False,
    hide_results: ToolNames = False,
    editable: ToolNames = False,
    deltas: bool = True,
    explain: Explain | None = None,
    origins: Collection[str] = (),
    max_body: int = 20_000_000,
    keep_alive: float = 15,
) -> Starlette:
    """An ASGI application that serves chats with an agent, each as a stored run.

    Args:
        runs: Of `toolwire.runs` or `toolwire.temporal`.
        agent: Its name among the agents of `runs`, or of the workers.
        user: Gets Starlette's request, and returns the id of whoever is signed in, or `None` for a
            401. It may be async. Tools read the id as `current_run().data["user"]`.
        hide_arguments: Tools whose arguments the browser does not get, or `True` for all.
        hide_results: Likewise for results and progress.
        editable: Tools whose arguments the user may change when approving, in AG-UI.
        deltas: If false, each reply is sent whole once it is accepted, so none is ever retracted.
        explain: Gets a failed turn's error, and returns text that the browser may see, or `None`.
        origins: Other sites that may post, such as "https://app.example.com".
        max_body: Bytes in one request.
        keep_alive: Seconds between the comments that keep a stream open.
    """
    name = "chat_app"
    checks.argument(name, "runs", runs, BaseRuns, "a Runs")
    checks.arguments(name, str, "a string", agent=agent, protocol=protocol)
    checks.argument(name, "user", user, Callable, "a function")
    checks.argument(name, "explain", explain, Callable | None, "a function or None")
    checks.argument(name, "deltas", deltas, bool, "True or False")
    check_names(name, hide_arguments=hide_arguments, hide_results=hide_results, editable=editable)
    if protocol not in _STREAMS:
        raise RequestError(f'protocol is "ai-sdk" or "ag-ui", not {protocol!r}.')
    is_list = isinstance(origins, Collection) and not isinstance(origins, str)
    if not (is_list and all(isinstance(origin, str) for origin in origins)):
        raise checks.wrong_type(name, "origins", "a list of strings", origins)
    for argument, amount in {"max_body": max_body, "keep_alive": keep_alive}.items():
        if type(amount) not in (int, float) or not amount > 0:
            raise RequestError(f"{name}'s {argument} must be a number above zero.")

    transcript = partial(Transcript, hide_arguments=hide_arguments, hide_results=hide_results)
    chats = partial(Chats, runs=runs, agent=agent, new_transcript=transcript, editable=editable)
    trusted = frozenset(origin.lower().rstrip("/") for origin in origins)
    routes = _Routes(_STREAMS[protocol], deltas, explain, max_body, keep_alive)

    def route(method: str, path: str, handle: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                if method != "GET":
                    _check_site(request, trusted)
                return await handle(request, chats(user=await _identify(user, request)))
            except PostError as error:
                return _refusal(str(error), error.status)
            except Deleted:  # By another request, during this one.
                return _refusal(str(no_such_chat()), 404)
            except TemporaryError:
                return _refusal("The chats cannot be reached just now. Try again.", 503)

        return Route(path, endpoint, methods=[method], name=handle.__name__)

    return Starlette(
        routes=[
            route("POST", "/", routes.post),
            route("GET", "/", routes.summaries),
            route("GET", "/{id}", routes.messages),
            route("DELETE", "/{id}", routes.delete),
            route("GET", "/{id}/stream", routes.follow),
            route("POST", "/{id}/stop", routes.stop),
        ]
    )


@frozen
class _Routes:
    protocol: type[Stream]
    deltas: bool
    explain: Explain | None
    max_body: int
    keep_alive: float

    async def post(self, request: Request, chats: Chats) -> Response:
        post = self.protocol.read(await _body(request, self.max_body))
        try:
            chat = await chats.post(post)
        except DecisionError as error:
            if self.protocol is not AgUiStream:
                raise
            stream = AgUiStream(Transcript(), post.chat, post.request_id)
            stream.failure = str(error)
            return Response(stream.fail(), headers=stream.headers)  # As that protocol specifies.
        return self._relay(chat, post.chat, post.request_id)

    async def summaries(self, request: Request, chats: Chats) -> Response:
        limit = request.query_params.get("limit", "100")
        if not (limit.isdecimal() and len(limit) < 5 and 0 < int(limit) <= _MOST_LISTED):
            raise PostError(f"limit is a number from 1 to {_MOST_LISTED}.")
        return _json(await chats.summaries(int(limit)))

    async def messages(self, request: Request, chats: Chats) -> Response:
        id = _chat_id(request)
        chat = _found(await chats.open(id))
        response = _json(self.protocol.messages(chat.transcript))
        if chat.is_running:
            response.set_cookie(_UNFINISHED + id, "1", _UNFINISHED_SECONDS, httponly=True)
        return response

    async def follow(self, request: Request, chats: Chats) -> Response:
        id = _chat_id(request)
        chat, was_running = await chats.open(id), _UNFINISHED + id in request.cookies
        if chat and (was_running or chat.is_running or self._needs_the_stream(chat)):
            response = self._relay(chat, id)
        else:
            response = Response(status_code=204, headers=_PRIVATE)
        if was_running:
            response.delete_cookie(_UNFINISHED + id)
        return response

    async def stop(self, request: Request, chats: Chats) -> Response:
        await _found(await chats.find(_chat_id(request))).stop()
        return Response(status_code=204)

    async def delete(self, request: Request, chats: Chats) -> Response:
        await chats.delete(_chat_id(request))
        return Response(status_code=204)

    def _needs_the_stream(self, chat: Chat) -> bool:
        """AG-UI's client fails on a 204. The AI SDK's runs its own tools only from a stream."""
        return self.protocol is AgUiStream or bool(chat.transcript.turn.calls_in("needs_answer"))

    def _relay(self, chat: Chat, id: str, request_id: str = "") -> Response:
        stream: Stream = (
            AgUiStream(chat.transcript, id, request_id)
            if self.protocol is AgUiStream
            else AiSdkStream(chat.transcript)
        )
        chunks = chat.relay(stream, self.deltas, self.explain)
        return EventsResponse(chunks, stream.headers, self.keep_alive)


def _check_site(request: Request, trusted: Collection[str]) -> None:
    """Refuse what a page of another site sent. Programs other than browsers send neither header."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin", "").lower()
    if site:
        is_ours = site in ("same-origin", "none")
    else:  # Browsers send Sec-Fetch-Site only over HTTPS and to localhost.
        is_ours = (
            not origin or origin.partition("://")[2] == request.headers.get("host", "?").lower()
        )
    if not is_ours and origin not in trusted:
        raise PostError("Requests from another site are refused.", 403)


async def _identify(user: User, request: Request) -> str | int:
    # A plain function may block, as when it asks a database.
    is_async = inspect.iscoroutinefunction(user)
    id = user(request) if is_async else await run_in_threadpool(user, request)
    if inspect.isawaitable(id):
        id = await id
    if id is None or id == "":
        raise PostError("Sign in first.", 401)
    if isinstance(id, bool) or not isinstance(id, str | int | UUID):
        raise RequestError(f"chat_app's user must return an id or None, not {type(id).__name__}.")
    return str(id) if isinstance(id, UUID) else id


async def _body(request: Request, limit: int) -> bytes:
    # A form on another site cannot send this type.
    if (
        request.headers.get("content-type", "").partition(";")[0].strip().lower()
        != "application/json"
    ):
        raise PostError("The request must be application/json.", 415)
    too_large = PostError(f"The request is larger than {limit:,} bytes.", 413)
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and float(declared) > limit:
        raise too_large
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            if len(body) > limit:
                raise too_large
    except ClientDisconnect:
        raise PostError("The request was cut off.") from None
    return bytes(body)


def _chat_id(request: Request) -> str:
    return check_chat_id(request.path_params["id"])


def _found(chat: T | None) -> T:
    if chat is None:
        raise no_such_chat()
    return chat


def _json(value: Any) -> Response:
    return Response(jsonio.dumps(value), media_type="application/json", headers=_PRIVATE)


def _refusal(message: str, status: int) -> Response:
    """Plain text, since `useChat` makes the body its error's message."""
    return PlainTextResponse(message.encode(errors="replace"), status, _PRIVATE)
