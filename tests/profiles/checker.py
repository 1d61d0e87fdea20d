"""What providers refuse in a conversation, checked on the JSON that would be sent.

It imports nothing of toolwire, and the facts about each model are restated in `Takes`, so that a
mistake in a profile or in a protocol cannot hide itself.
"""

import json
import re
import struct
from itertools import groupby, pairwise
from typing import NamedTuple

from tests.profiles.bodies import read

WEB_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_SIGNATURES = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8\xff", "image/gif": b"GIF8"}
_IDS = {"responses": ".{1,64}", "messages": "[A-Za-z0-9_-]+", "converse": "[A-Za-z0-9_.:-]{1,64}"}
_NAMES = {
    "responses": "[A-Za-z0-9_-]{1,128}",
    "messages": "[A-Za-z0-9_-]{1,128}",
    "gemini": "[A-Za-z_][A-Za-z0-9_.:-]{0,127}",
}


class Takes(NamedTuple):
    """A model's rules, on any protocol. The defaults restrict nothing."""

    images: tuple | None = None
    max_side: int | None = None
    audio: bool = True
    images_in_results: bool = True
    media_in_errors: bool = True
    ids: str = ".+"
    chat_ids: str = ".+"
    blank: bool = True
    ending: str = "any"
    user_after_result: bool = True
    reasoning_content: bool = False
    signed_calls: bool = False


def faults(protocol, takes, body):
    """Each reason for which `body` would be refused."""
    try:
        json.dumps(body, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        yield "an unpaired surrogate"
    blocks = read(protocol, body)
    for check in (_text, _media, _calls, _reasoning, _roles, _ending):
        yield from check(protocol, takes, blocks)
    if protocol == "converse":
        names = [block.name for block in flat(blocks) if block.kind == "file" and block.name]
        if len(set(names)) < len(names):
            yield "two documents with one name"
        if any(block.kind == "call" for block in blocks) and "toolConfig" not in body:
            yield "calls without tools"
    if len(re.findall('"cache_control"|"cachePoint"', json.dumps(body))) > 4:
        yield "more than four cache hints"


def flat(blocks):
    return [one for block in blocks for one in (block, *block.inside)]


def _turns(blocks):
    return [list(turn) for _, turn in groupby(blocks, lambda block: block.turn)]


def _text(protocol, takes, blocks):
    if any(block.kind == "empty" for block in blocks):
        yield "a turn with nothing in it"
    for group in (*_turns(blocks), *(block.inside for block in blocks)):
        texts = [block.text for block in group if block.kind == "text"]
        if protocol == "converse" and not all(map(str.strip, texts)):
            yield "a blank block"
        strict = protocol == "messages" or not takes.blank
        if (strict or protocol == "gemini") and "" in texts:
            yield "empty text"
        elif strict and texts and not "".join(texts).strip():
            yield "only white space"
    for block in blocks:
        if block.kind == "result" and not block.inside and (block.error or protocol == "converse"):
            yield "a result with no content"


def _media(protocol, takes, blocks):
    for block in flat(blocks):
        if block.kind in ("image", "file") and not block.data:
            yield "empty media"
        if block.type.startswith("audio/") and not takes.audio:
            yield "audio"
        if block.kind != "image":
            continue
        if takes.images is not None and block.type not in takes.images:
            yield f"an image of type {block.type}"
        if not block.data.startswith(_SIGNATURES.get(block.type, b"")):
            yield f"an image that is not {block.type}"
        elif takes.max_side and max(struct.unpack(">II", block.data[16:24])) > takes.max_side:
            yield "an image that is too large"
    for block in blocks:
        if block.kind in ("image", "file") and block.role == "assistant" and protocol != "gemini":
            yield "an assistant's media"
        if any(one.kind != "text" for one in block.inside):
            if protocol == "chat":
                yield "media in a tool's message"
            if not takes.images_in_results and any(one.kind == "image" for one in block.inside):
                yield "an image in a result"
            if block.error and not takes.media_in_errors:
                yield "media in an error"


def _calls(protocol, takes, blocks):
    waiting, seen, answering = [], set(), False
    patterns = (takes.ids, _IDS.get(protocol, takes.chat_ids if protocol == "chat" else ".+"))
    for block in blocks:
        if block.kind == "result":
            if not waiting or waiting.pop(0) != block.id:
                yield "a result without its call"
            answering = bool(waiting)
        elif waiting and (answering or block.role != "assistant"):
            yield "a call whose result does not come next"
        elif block.kind == "call":
            waiting.append(block.id)
            if not re.fullmatch(_NAMES.get(protocol, "[A-Za-z0-9_-]{1,64}"), block.name):
                yield f"the name {block.name!r}"
            if block.id is None and protocol == "gemini":
                continue
            if block.id in seen or not all(re.fullmatch(one, block.id) for one in patterns):
                yield f"the id {block.id!r}"
            seen.add(block.id)
    if waiting:
        yield "a call with no result"


def _reasoning(protocol, takes, blocks):
    for block, following in pairwise([*blocks, None]):
        dangling = block.kind == "reasoning" and not (following and following.role == "assistant")
        if dangling and protocol != "gemini":
            yield "reasoning with nothing after it"
    for first, *_ in _turns(blocks):
        if first.role != "assistant":
            continue
        if protocol == "chat" and takes.reasoning_content and "reasoning_content" not in first.wire:
            yield "no reasoning_content"
        calls = [part for part in first.wire.get("parts", ()) if "functionCall" in part]
        if takes.signed_calls and calls and "thoughtSignature" not in calls[0]:
            yield "an unsigned call"


def _roles(protocol, takes, blocks):
    for before, block in pairwise([None, *blocks]):
        after_result = before and before.kind == "result" and block.kind != "result"
        if after_result and block.role != "assistant" and not takes.user_after_result:
            yield "a user's turn after a result"
    turns = _turns(blocks)
    roles = [turn[0].role for turn in turns]
    if protocol == "converse" and roles != (["user", "assistant"] * len(roles))[: len(roles)]:
        yield "roles that do not alternate"
    for before, turn, after in zip([None, *roles], turns, [*roles[1:], None], strict=False):
        kinds = {block.kind for block in turn}
        if protocol == "gemini" and "call" in kinds and before != "user":
            yield "a call that follows no user's turn"
        if protocol == "gemini" and "result" in kinds and len(kinds) > 1:
            yield "results beside something else"
        placed = before == "user" and after in ("assistant", None)
        if protocol == "messages" and turn[0].role == "system" and not placed:
            yield "a misplaced system message"


def _ending(protocol, takes, blocks):
    if not blocks:
        yield "no conversation"
    elif blocks[-1].role == "assistant":
        if takes.ending == "user":
            yield "an assistant's turn at the end"
        if takes.ending == "trimmed" and blocks[-1].text != blocks[-1].text.rstrip():
            yield "white space at the end"
