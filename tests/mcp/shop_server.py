"""A server on the official SDK that asks questions, and has resources and a prompt.

With the argument "old" it refuses the discovery probe, so a client greets it the old way.
"""

import asyncio
import json
import sys
from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, ElicitationResult, MCPServer, Resolve
from pydantic import BaseModel

if sys.argv[1] == "old":
    probe = json.loads(sys.stdin.buffer.raw.readline())
    refusal = {"jsonrpc": "2.0", "id": probe["id"], "error": {"code": -32601, "message": "No."}}
    print(json.dumps(refusal), flush=True)

server = MCPServer("shop", log_level="CRITICAL")


class Shoe(BaseModel):
    size: int
    colour: str = "red"


def which_shoe() -> Elicit[Shoe]:
    return Elicit("Which shoe?", Shoe)


@server.tool()
async def order(answer: Annotated[ElicitationResult[Shoe], Resolve(which_shoe)]) -> str:
    if answer.action != "accept":
        return answer.action
    if not answer.data.size:
        await asyncio.Event().wait()
    return f"{answer.data.size} in {answer.data.colour}"


@server.tool()
async def link(context: Context) -> str:
    return (await context.elicit_url("Add a card.", "https://shop.invalid/card", "e1")).action


server.resource("shop://terms", name="terms")(lambda: "No refunds.")
server.resource("shop://logo", name="logo", mime_type="image/png")(lambda: b"\x89PNG\r\n\x1a\n")
server.resource("shop://jingle", name="jingle", mime_type="audio/wav")(lambda: b"RIFF")


@server.resource("shop://orders/{id}")
def orders(id: str) -> str:
    return f"Order {id}"


@server.prompt()
def complain(order: str) -> list:
    return [f"About order {order}:", "It is late.", {"role": "assistant", "content": "Sorry."}]


server.run()
