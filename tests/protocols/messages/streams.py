"""Pieces of replies, for tests to put together."""

import json

from tests.protocols.messages.sample import begin, delta, frame, start, stop
from toolwire.testing import RawReply

SEARCH = {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {"query": "é"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": [], "note": None}


def streamed(*events):
    return RawReply([frame(event) for event in events])


def plain(*content, reason="end_turn", **fields):
    return RawReply(json.dumps(begin(content=content, stop_reason=reason, **fields)["message"]))


def text(index, words):
    return [start(index, "text", text=""), delta(index, "text", text=words), stop(index)]


def call(index, *pieces, **fields):
    deltas = [delta(index, "input_json", partial_json=piece) for piece in pieces]
    opening = start(index, "tool_use", id=f"toolu_{index}", name="ping", **fields)
    return [opening, *deltas, stop(index)]


def search(index, *pieces):
    opening = start(index, "server_tool_use", id="srv_1", name="web_search", input={})
    return [opening, *(delta(index, "input_json", partial_json=p) for p in pieces), stop(index)]


def whole(index, block):
    return [{"type": "content_block_start", "index": index, "content_block": block}, stop(index)]
