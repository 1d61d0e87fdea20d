"""A rich Gemini reply of our own, streamed and plain, and the means to write others."""

import json

from toolwire.providers import Google


def model_for(url):
    return Google(api_key="dummy", base_url=url).model("gemini-3-flash-preview")


def chunk(*parts, finish=None, usage=None, **members):
    """One payload. A string is a text part, and `members` go into the candidate."""
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    candidate = {"content": {"role": "model", "parts": parts}, **members}
    if finish:
        candidate["finishReason"] = finish
    payload = {"candidates": [candidate], "modelVersion": "gemini-3-flash", "responseId": "r-1"}
    return {**payload, "usageMetadata": usage} if usage else payload


def call(name, args=None, **members):
    return {"functionCall": {"name": name, "args": args or {}, **members}}


def signed(part, signature):
    return {**({"text": part} if isinstance(part, str) else part), "thoughtSignature": signature}


def thought(text):
    return {"text": text, "thought": True}


def events(*payloads):
    return [b"data: %s\r\n\r\n" % _json(payload) for payload in payloads]


def _json(payload):
    return json.dumps(payload, ensure_ascii=False).encode("utf-8", "backslashreplace")


_FIRST = signed(call("weather", {"city": "Zürich", "days": 2}, id="w1"), "c2lnbmVkLWNhbGw=")
_SECOND = call("weather", {"city": "東京"}, id="w2")
_USAGE = {
    "promptTokenCount": 40,
    "cachedContentTokenCount": 16,
    "candidatesTokenCount": 21,
    "thoughtsTokenCount": 9,
    "totalTokenCount": 70,
}

EVENTS = events(
    chunk(thought("Two cities, "), usage={"promptTokenCount": 40}),
    chunk(thought("so two calls.")),
    chunk("Checking Zürich "),
    chunk("and 東京 🌦"),
    chunk(_FIRST),
    chunk(_SECOND),
    chunk("", finish="STOP", usage=_USAGE),
)
PLAIN = _json(
    chunk(
        thought("Two cities, so two calls."),
        "Checking Zürich and 東京 🌦",
        _FIRST,
        _SECOND,
        finish="STOP",
        usage=_USAGE,
    )
)
