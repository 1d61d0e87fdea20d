"""The fuzz target for batches. Its input is a provider's name, a tab and some JSON.

The JSON is read as a result, as a status and as a list. Each must give a value or a ToolwireError,
and a result must give an outcome that can be stored and read back.
"""

import asyncio
from contextlib import suppress

from tests.jobs.conftest import model_for
from toolwire import Client, Request, ToolDefinition, ToolwireError
from toolwire.operations.jobs.results import outcome_of, record_of
from toolwire.protocols.batches import anthropic, gemini, mistral, openai
from toolwire.runtime import digits, jsonio
from toolwire.testing import Call, ErrorReply, Reply, ScriptedServer
from toolwire.testing.apis import batches as forms

APIS = {b"responses": openai, b"mistral": mistral, b"messages": anthropic, b"gemini": gemini}
SENDER = Client()._sender
REQUEST = Request("Hi", tools=[ToolDefinition("f", None, {"type": "object", "properties": {}})])
PLANS = {name: SENDER.plan(model_for(name.decode(), "http://localhost"), REQUEST) for name in APIS}


def check(data):
    name, _, text = data.partition(b"\t")
    try:
        api, value = APIS[name], digits.loads(text, always=True)
    except (KeyError, ToolwireError):
        return
    for operation in (api.retrieve("id"), api.page({})):
        with suppress(ToolwireError):
            operation.parse(value, {})
    try:
        result = api.result(value)
    except ToolwireError:
        return
    outcome = result.error or outcome_of(SENDER, PLANS[name], {"reply": digits.write(result.reply)})
    if record := record_of(outcome):
        again = outcome_of(SENDER, PLANS[name], jsonio.loads(jsonio.dumps(record), 1000))
        assert type(again) is type(outcome)


def seeds():
    async def of(name):
        script = Reply("a", reasoning="b", calls=[Call("f", {"x": 1.5})]), ErrorReply(400)
        async with ScriptedServer(*script) as server, Client() as client:
            server.batches.ending, server.batches.answered, server.batches.polls = "expired", 2, 0
            model = model_for(name.decode(), server.url)
            async for _ in client.map(model, enumerate([REQUEST] * 3), batch=True):
                pass
        [batch] = server.batches.values()
        values = [*batch.results, forms.status(batch), forms.page(batch.vendor, [batch], {})]
        return [name + b"\t" + jsonio.dumps(value) for value in values]

    return [seed for name in APIS for seed in asyncio.run(of(name))]
