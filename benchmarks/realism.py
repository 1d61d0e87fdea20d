"""Makes the scripted server's OpenAI events as large as recorded ones.

Real events have long ids, and deltas are padded with an `obfuscation` of random length.
"""

import re
from hashlib import sha256

from toolwire.testing.apis import chat, responses

_SCRIPTED_ID = re.compile(r"(resp|msg|rs|fc|call|chatcmpl)([_-])[\d_]+")
_ID_LENGTHS = {"call": 24, "chatcmpl": 29}  # The others have 50 characters after their prefix.
_ENCRYPTED_LENGTH = 1200


def _longer(value, key=None):
    if isinstance(value, dict):
        return {name: _longer(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_longer(item) for item in value]
    if key == "encrypted_content":
        return value.ljust(_ENCRYPTED_LENGTH, "A")
    if key in ("id", "item_id", "call_id") and (short := _SCRIPTED_ID.fullmatch(str(value))):
        digits = sha256(value.encode()).hexdigest()[: _ID_LENGTHS.get(short[1], 50)]
        return short[1] + short[2] + digits
    return value


def _realistic(events):
    def padded(*arguments):
        stream = [_longer(event) for event in events(*arguments)]
        for number, event in enumerate(stream):
            if "choices" in event:
                event |= {"service_tier": "default", "system_fingerprint": "fp_0123456789"}
            if "choices" in event or "delta" in event:
                event["obfuscation"] = "aB3dE6gH9jK2mN5p"[: 4 + number * 7 % 12]
        return stream

    return padded


def install():
    """Change the server's events, for the rest of this process."""
    responses.events, chat.events = _realistic(responses.events), _realistic(chat.events)
