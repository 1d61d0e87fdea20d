"""Fuzz targets for whole JSON documents: run states, JSON forms, request bodies and embeddings.

Each reader must give its own error, or a value that can be stored and used.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from fuzz import batches, browsers, swagger
from tests.embeddings import hosts
from tests.support.reference import REPO
from tests.support.samples import SAMPLES, read
from toolwire import (
    DEFER,
    Agent,
    Client,
    HistoryError,
    Image,
    Message,
    Request,
    RequestError,
    RunState,
    Tool,
    ToolwireError,
    dumps,
    from_json,
    from_wire,
    loads,
    to_json,
)
from toolwire.loop import next_action, resume
from toolwire.testing import Call, RawReply, Reply, ScriptedServer

MODELS = {name: sample.model_for("http://localhost/v1") for name, sample in SAMPLES.items()}
STORED_RUN = REPO / "tests" / "loop" / "run-v1.json"
EMBEDDING_MODELS = {
    b"openai": "openai:text-embedding-3-small",
    b"compatible": "ollama:nomic-embed-text",
    b"gemini": "google:gemini-embedding-001",
    b"predict": "vertex:text-embedding-005",
    b"content": "vertex:gemini-embedding-2",
    b"titan": "bedrock:amazon.titan-embed-text-v2:0",
    b"cohere": "bedrock:us.cohere.embed-v4:0",
    b"nova": "bedrock:amazon.nova-2-multimodal-embeddings-v1:0",
}


@Tool.make
def look(word: str, times: int = 1) -> str:
    """Look a word up."""
    return word * times


def prepare_everywhere(request):
    for model in MODELS.values():
        with suppress(ToolwireError):
            Client().prepare(model, request)


def check_state(data):
    try:
        state = RunState.loads(data)
    except HistoryError:
        return
    assert RunState.loads(state.dumps()) == state
    to_json(state.progress)
    next_action(resume(state, ()), (), 20)
    prepare_everywhere(Request(state.messages))
    changes = [partial(state.add, "More."), partial(state.rewind, 0)]
    changes += [
        partial(decide, c) for c in state.pending for decide in (state.approve, state.decline)
    ]
    for change in changes:
        with suppress(ToolwireError):
            changed = change()
            assert RunState.loads(changed.dumps()) == changed


async def checkpoints_of_agents():
    """Two turns, with a hook's changes, a handoff, and a sub-agent that waits for approval."""

    def hook(step):
        return step.noting("seen", [1]).with_request(temperature=0.5)

    script = [
        Call("transfer_to_desk", {}),
        Call("clerk", {"task": "Go."}),
        Call("look", {"word": "a"}),
    ]
    replies = ["Hello.", *(Reply(calls=[call]) for call in script)]
    saved = []
    async with ScriptedServer(*replies) as server, Client() as client:
        model = SAMPLES["chat"].model_for(server.url)
        clerk = Agent(model, Request([], tools=[look]), name="clerk", approve=lambda _: DEFER)
        desk = Agent(model, Request([], tools=[clerk.tool("Look it up.")]), name="desk")
        front = Agent(model, Request([], tools=[desk.handoff("Words.")]), before_step=hook)
        await client.run(front, "Hi.", checkpoint=saved.append).result()
        await client.run(front, "Define a.", state=saved[-1], checkpoint=saved.append).result()
    assert saved[-1].nested
    return saved


def state_seeds():
    states = [RunState(conversation(name)) for name in SAMPLES]
    states += asyncio.run(checkpoints_of_agents())
    return [STORED_RUN.read_bytes(), *(state.dumps().encode() for state in states)]


def check_form(data):
    try:
        form = json.loads(data)
    except (ValueError, RecursionError):
        return
    try:
        value = from_json(form)
    except HistoryError:
        return
    written = to_json(value)
    assert json.dumps(to_json(from_json(written))) == json.dumps(written)
    to_json(value, public=True)


def form_seeds():
    progress = RunState.loads(STORED_RUN.read_bytes()).progress
    values = [progress, *progress.steps, progress.usage, *conversation("messages")]
    for name, sample in SAMPLES.items():
        events, response = read(name, sample.EVENTS)
        values += [*events, response, *response.message.parts]
    return [json.dumps(to_json(value)).encode() for value in values]


def check_body(data):
    """`data` is a protocol's name, a tab and a request body."""
    name, _, body = data.partition(b"\t")
    try:
        request = from_wire(name.decode(errors="replace"), body)
    except RequestError:
        return
    assert loads(dumps(request.messages)) == list(request.messages)
    prepare_everywhere(request)


def body_seeds():
    output = {"type": "object", "properties": {"answer": {"type": "string"}}}
    for name in ("responses", "chat", "messages"):
        rich = Request(conversation(name), system="Be brief.", tools=[look], tool_choice="auto")
        for request in (rich, Request("Hi", output=output, max_tokens=99, reasoning_effort="low")):
            yield f"{name}\t{json.dumps(Client().prepare(MODELS[name], request).body)}".encode()


def conversation(name):
    """A question with an image, a protocol's sample reply, and the results of its calls."""
    reply = read(name, SAMPLES[name].EVENTS)[1].message
    image = Image(data=b"\x89PNG\r\n\x1a\n", media_type="image/png")
    results = [Message.tool(call, "Done.") for call in reply.tool_calls]
    return [Message.user("What is this?", image), reply, *results]


class EmbeddingsHost:
    """A client and a loopback server, which last as long as the process."""

    def __init__(self):
        self._run = asyncio.Runner().run
        self._server = self._run(ScriptedServer(validate=False).__aenter__())
        self._client = Client(max_retries=0)

    def embed(self, name, answer):
        self._server.default = answer
        self._server.requests.clear()
        model = hosts.model_at(self._server, EMBEDDING_MODELS[name])
        return self._run(self._client.embed(model, hosts.numbered(2)))

    def valid_reply(self, name):
        self.embed(name, hosts.answer)
        return hosts.answer(self._server.requests[0]).body.encode()


embeddings_host = cache(EmbeddingsHost)


def check_embeddings(data):
    """`data` is a key of `EMBEDDING_MODELS`, a tab and a reply's body."""
    name, _, body = data.partition(b"\t")
    if name in EMBEDDING_MODELS:
        with suppress(ToolwireError):
            first, second = embeddings_host().embed(name, RawReply(body)).vectors
            assert len(first) == len(second) > 0


def embeddings_seeds():
    return [name + b"\t" + embeddings_host().valid_reply(name) for name in EMBEDDING_MODELS]


class Target(NamedTuple):
    check: Callable
    seeds: Callable


TARGETS = {
    "browsers": Target(browsers.check, browsers.seeds),
    "batches": Target(batches.check, batches.seeds),
    "swagger": Target(swagger.check, swagger.seeds),
    "state": Target(check_state, state_seeds),
    "from_json": Target(check_form, form_seeds),
    "from_wire": Target(check_body, body_seeds),
    "embeddings": Target(check_embeddings, embeddings_seeds),
}
