"""Whatever a conversation has been through, each family gets a body that it accepts.

TOOLWIRE_CONVERSATIONS sets how many are tried for each model.
"""

import os
import random
import re

import pytest

from tests.profiles import bodies
from tests.profiles.checker import WEB_IMAGES, Takes, faults, flat
from tests.profiles.support import LOOK, model, png, prepare
from toolwire import (
    CacheHint,
    File,
    Image,
    Message,
    Reasoning,
    Refusal,
    Replay,
    RequestError,
    Text,
    ToolCall,
    ToolResult,
    dumps,
)

COUNT = int(os.environ.get("TOOLWIRE_CONVERSATIONS", "60"))

CLAUDE_4_5 = Takes(
    images=WEB_IMAGES,
    max_side=8000,
    audio=False,
    media_in_errors=False,
    ids="[A-Za-z0-9_-]+",
    blank=False,
    ending="trimmed",
)
CLAUDE = CLAUDE_4_5._replace(ending="user")
GPT = Takes(images=WEB_IMAGES, audio=False, chat_ids=".{1,40}")
GEMINI = Takes(images=(*WEB_IMAGES, "image/tiff"), signed_calls=True)
MISTRAL = Takes(ids="[A-Za-z0-9]{9}", ending="user", user_after_result=False)
DEEPSEEK = Takes(images=(), audio=False, reasoning_content=True)

MODELS = {
    "anthropic:claude-sonnet-4-5": CLAUDE_4_5,
    "bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0": CLAUDE_4_5,
    "openrouter:anthropic/claude-sonnet-4.5": CLAUDE_4_5,
    "openrouter/responses:anthropic/claude-sonnet-4.5": CLAUDE_4_5,
    "anthropic:claude-opus-5-6": CLAUDE,
    "vertex:claude-sonnet-5": CLAUDE,
    "bedrock:global.anthropic.claude-opus-5-6": CLAUDE,
    "github-copilot:claude-opus-5.6": CLAUDE,
    "openrouter/responses:anthropic/claude-opus-5.6": CLAUDE,
    "openai:gpt-5.5": GPT,
    "openai:gpt-6.2-sol": GPT,
    "openai/chat:gpt-5.5": GPT,
    "openrouter:openai/gpt-4o": GPT,
    "bedrock:openai.gpt-5.5": GPT,
    "groq:openai/gpt-oss-120b": Takes(images=(), audio=False),
    "vllm/responses:openai/gpt-oss-120b": Takes(images=(), audio=False),
    "bedrock:openai.gpt-oss-120b-1:0": Takes(images=(), audio=False),
    "google:gemini-2.5-flash": Takes(images=WEB_IMAGES, images_in_results=False),
    "google:gemini-3.1-pro-preview": GEMINI,
    "vertex:gemini-3.8-flash": GEMINI._replace(ending="user"),
    "openrouter:google/gemini-3.8-flash": GEMINI._replace(ending="user"),
    "mistral:mistral-large-latest": MISTRAL,
    "vllm:mistralai/mistral-small-4": MISTRAL,
    "vllm/responses:mistralai/mistral-small-4": MISTRAL,
    "vllm/messages:mistralai/mistral-small-4": MISTRAL,
    "bedrock:mistral.pixtral-large-2502-v1:0": MISTRAL._replace(images_in_results=False),
    "deepseek:deepseek-v4-pro": DEEPSEEK,
    "deepseek/responses:deepseek-v4-pro": DEEPSEEK,
    "together:deepseek-ai/DeepSeek-V4-Pro": DEEPSEEK,
    "bedrock:deepseek.v3.2": DEEPSEEK,
    "xai:grok-4.5": Takes(images=("image/png", "image/jpeg", "image/webp")),
    "xai/chat:grok-4.5": Takes(images=("image/png", "image/jpeg", "image/webp")),
    "bedrock:us.amazon.nova-2-lite-v1:0": Takes(images=WEB_IMAGES),
    "bedrock:us.meta.llama3-3-70b-instruct-v1:0": Takes(images=(), user_after_result=False),
    "bedrock:qwen.qwen3-32b-v1:0": Takes(images_in_results=False),
    "ollama:qwen3": Takes(),
    "ollama/messages:qwen3": Takes(),
    "ollama/responses:qwen3": Takes(),
}

TEXTS = ["Yes.", "Two words", "Ends in space. \n", "", " ", "\n\n", "Half \ud83d", "\udc00", "é😀"]
IDS = ["call00001", "toolu_01A", "functions.look:0", "c" * 90, "", "a b|c", "\ud83d", "0"]
NAMES = ["look", "look", "server.look", "n" * 200, "", "9lives", "lök \ud83d"]
ARGUMENTS = ["{}", '{"a": 1}', '{"a": "\\ud83d"}', '{"a": "\ud83d"}', '{"cut', "", "[1]"]
MEDIA = [
    Image(png()),
    Image(png(10, 9000)),
    Image(png(2, 2), "image/jpeg"),
    Image(b"II*\0" + bytes(20), "image/tiff"),
    Image(b"<svg/>", "image/svg+xml"),
    File(png(3, 3), "image/png"),
    File(b"%PDF-1.7", "application/pdf", filename="a \ud83d.pdf"),
    File(b"RIFF....WAVE", "audio/wav"),
    File(b"", "application/pdf"),
]
SIGNED = {
    "responses": {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "X"},
    "chat": {"field": "reasoning_content"},
    "messages": {"signature": "S"},
    "gemini": {"thoughtSignature": "Uw=="},
    "converse": {"signature": "S"},
}


class Author:
    """Writes conversations that were interrupted, edited, or begun at another provider."""

    def __init__(self, target, seed):
        self.random = random.Random(seed)
        protocol = target.protocol.name
        own = Replay(target.provider.name, protocol, SIGNED[protocol])
        self.replays = [own, own, Replay("other", "messages", {"signature": "S"}), None]

    def some(self, *makers, least=1):
        return [self.random.choice(makers)() for _ in range(self.random.randint(least, 3))]

    def text(self):
        cache = CacheHint() if self.random.random() < 0.15 else None
        return Text(self.random.choice(TEXTS), cache=cache)

    def media(self):
        return self.random.choice(MEDIA)

    def reasoning(self):
        return Reasoning(self.random.choice(TEXTS), replay=self.random.choice(self.replays))

    def call(self):
        id, name, raw = map(self.random.choice, (IDS, NAMES, ARGUMENTS))
        return ToolCall(id, name, None, raw)

    def result(self, call):
        content = self.some(self.text, self.text, self.media, least=0)
        return ToolResult(call.id, call.name, content, is_error=self.random.random() < 0.3)

    def user(self):
        return [Message("user", self.some(self.text, self.text, self.text, self.media))]

    def system(self):
        return [Message("system", self.some(self.text))]

    def stray(self):
        return [Message("tool", self.result(self.call()))]

    def reply(self):
        rare = self.random.choice([self.media, lambda: Refusal("No."), self.text])
        reply = Message("assistant", self.some(self.text, self.reasoning, self.call, rare))
        results = [self.result(call) for call in reply.tool_calls if self.random.random() < 0.8]
        self.random.shuffle(results)
        return [reply, *(Message("tool", result) for result in results)]

    def conversation(self):
        steps = [self.user, self.user, self.reply, self.reply, self.reply, self.system, self.stray]
        chosen = self.random.choices(steps, k=self.random.randint(1, 7))
        chosen.insert(self.random.randint(0, len(chosen)), lambda: [Message.user("Please.")])
        return [message for step in chosen for message in step()]


def attached(messages):
    return [p for m in messages if m.role == "user" for p in m.parts if not isinstance(p, Text)]


def latest_attachments(messages):
    """The media in the user's last turn, which may be several messages."""
    roles = "".join(message.role[0] for message in messages)
    turn = re.search("[us]*u(?=[^u]*$)", roles)
    return attached(messages[turn.start() : turn.end()])


@pytest.mark.parametrize("spec", MODELS)
def test_every_body_is_acceptable(spec):
    target, checked = model(spec), 0
    protocol = target.protocol.name
    for seed in range(COUNT):
        author = Author(target, f"{spec} {seed}")
        messages, system = author.conversation(), author.some(author.text, least=0)
        stored = dumps(messages)
        try:
            made = prepare(target, messages, system=system, tools=[LOOK], auto_cache=seed % 2 == 0)
        except RequestError:  # Only for what the user has just said.
            blank = messages[-1].role == "user" and not messages[-1].text.strip()
            assert blank or latest_attachments(messages), f"seed {seed}"
            continue
        checked += 1
        assert list(faults(protocol, MODELS[spec], made.body)) == [], f"seed {seed}"
        assert dumps(messages) == stored
        sent = {block.data for block in flat(bodies.read(protocol, made.body))}
        assert all(media.data in sent for media in latest_attachments(messages)), f"seed {seed}"
        if any(media.data not in sent for media in attached(messages)):
            assert any("A note went in place" in warning for warning in made.warnings)
    assert checked > COUNT / 2


def without_hints(value):
    if isinstance(value, list):
        return [without_hints(item) for item in value if "cachePoint" not in str(item)[:13]]
    if isinstance(value, dict):
        return {key: without_hints(item) for key, item in value.items() if key != "cache_control"}
    return value


@pytest.mark.parametrize("spec", ["anthropic:claude-opus-5-6", "bedrock:anthropic.claude-opus-5-6"])
def test_what_bound_thinking_came_after_never_changes(spec):
    target, checked = model(spec), 0
    for seed in range(COUNT * 3):
        author = Author(target, seed)
        before, after = author.conversation(), author.conversation()
        reply = Message("assistant", [Reasoning("Hm.", replay=author.replays[0]), Text("So.")])
        settings = {"system": "Be brief.", "tools": [LOOK], "auto_cache": True}
        try:
            first = prepare(target, before, **settings).body
            later = prepare(target, [*before, reply, *after], tool_choice="none", **settings).body
        except RequestError:
            continue
        checked += 1
        first, later = without_hints(first), without_hints(later)
        assert later["messages"][: len(first["messages"])] == first["messages"], f"seed {seed}"
        for key in ("system", "tools", "toolConfig"):
            assert later.get(key) == first.get(key), f"seed {seed}"
    assert checked > COUNT


USER = {"role": "user", "content": "Hi"}
CALL = {
    "role": "assistant",
    "content": [{"type": "tool_use", "id": "a.b", "name": "", "input": {}}],
}


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([USER], []),
        ([{"role": "user", "content": " "}], ["only white space"]),
        ([{"role": "user", "content": "\ud83d"}], ["an unpaired surrogate"]),
        ([USER, {"role": "assistant", "content": "A "}], ["white space at the end"]),
        ([USER, CALL], ["the name ''", "the id 'a.b'", "a call with no result"]),
        (
            [USER, {"role": "assistant", "content": [{"type": "thinking"}]}, USER],
            ["reasoning with nothing after it"],
        ),
    ],
)
def test_the_checker_finds_faults(turns, expected):
    assert list(faults("messages", CLAUDE_4_5, {"messages": turns})) == expected
