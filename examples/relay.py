"""An aiohttp service that relays a tool loop to its own clients, as server-sent events.

python examples/relay.py openai:gpt-5.5
curl -N localhost:8080/ask -d "How many days are there from 2031-01-01 to 2031-06-01?"
"""

import argparse
import json
import logging
from collections.abc import AsyncIterator
from datetime import date

from aiohttp import web

from toolwire import (
    Client,
    Model,
    Request,
    TextDelta,
    Tool,
    ToolResultReady,
    ToolwireError,
    providers,
)

CLIENT = web.AppKey("client", Client)
MODEL = web.AppKey("model", Model)


@Tool.make(strict=True)
async def days_between(start: date, end: date) -> int:
    """The number of days from one date to another."""
    return (end - start).days


async def ask(http: web.Request) -> web.StreamResponse:
    request = Request(await http.text(), tools=[days_between])
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(http)

    async def send(name: str, data: object) -> None:
        # This waits for a slow reader, which applies backpressure to the provider.
        await response.write(f"event: {name}\ndata: {json.dumps(data)}\n\n".encode())

    try:
        # If our client hangs up, leaving this block stops the model and the tools.
        async with http.app[CLIENT].run(http.app[MODEL], request, max_steps=5) as run:
            async for event in run:
                if isinstance(event, TextDelta):
                    await send("text", event.text)
                elif isinstance(event, ToolResultReady):
                    await send("tool", {"name": event.call.name, "result": event.result.text})
            reason = (await run.result()).stop_reason
            await send("done" if reason == "done" else "unfinished", reason)
    except ToolwireError as error:
        logging.exception("The run failed")
        await send("error", type(error).__name__)
    return response


def make_app(model: Model) -> web.Application:
    async def one_client(app: web.Application) -> AsyncIterator[None]:
        async with Client() as app[CLIENT]:
            yield

    app = web.Application()
    app[MODEL] = model
    app.cleanup_ctx.append(one_client)
    app.router.add_post("/ask", ask)
    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=providers.model)
    parser.add_argument("--port", type=int, default=8080)
    args = parser.parse_args()
    web.run_app(make_app(args.model), host="127.0.0.1", port=args.port, handler_cancellation=True)


if __name__ == "__main__":
    main()
