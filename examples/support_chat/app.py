"""A support chat for browsers. Run it with: make support-chat [ARGS=openai:gpt-5.5]"""

import argparse
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, responses, staticfiles
from stand_in import reply

import toolwire as tw
from toolwire import providers
from toolwire.runs import Runs, current_run
from toolwire.testing import ScriptedServer
from toolwire.ui import chat_app

PAGE = Path(__file__).with_name("page")
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", nargs="?", type=providers.model, help="by default, a stand-in")
parser.add_argument("--store", default="sqlite:///support-chat.db")
parser.add_argument("--port", type=int, default=8000)
args = parser.parse_args()


@tw.Tool.make
def refund(order: int, dollars: int) -> str:
    """Refund an order to the customer's card."""
    customer = current_run().data["user"]  # A real shop checks here that the order is theirs.
    return f"Refunded ${dollars} for order {order} to customer {customer[:6]}."


def agents(model: tw.Model) -> dict[str, tw.Agent]:
    refunds = tw.Request([], system="You handle refunds. Write plain text.", tools=[refund])
    billing = tw.Agent(model, refunds, name="billing", approve=lambda call: tw.DEFER)
    desk = tw.Request([], system="You are a shop's help desk.", tools=[billing.handoff("Refunds.")])
    return {"support": tw.Agent(model, desk)}


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with ScriptedServer(default=reply) as stand_in, tw.Client() as client:
        async with Runs(client, agents(args.model or stand_in.model()), store=args.store) as runs:
            app.mount("/chat", chat_app(runs, "support", user=lambda r: r.cookies.get("visitor")))
            yield


app = FastAPI(lifespan=lifespan)
app.mount("/page", staticfiles.StaticFiles(directory=PAGE / "build"))


@app.get("/")
def index(request: Request) -> responses.FileResponse:
    page = responses.FileResponse(PAGE / "index.html")
    if "visitor" not in request.cookies:  # In place of a sign-in: an id that nobody can guess.
        page.set_cookie("visitor", secrets.token_hex(20), max_age=30 * 86400, httponly=True)
    return page


uvicorn.run(app, port=args.port, timeout_graceful_shutdown=2)
