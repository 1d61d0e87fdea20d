"""Fuzzes one decoder with atheris: python -m fuzz.decoders TARGET [libFuzzer options]

A target is sse, eventstream, or a protocol's name. Framers must not depend on chunking. A protocol
must give a response that can be stored and sent back, or a ToolwireError.
"""

import json
import random
import sys
import tempfile
import zlib
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["toolwire"], enable_loader_override=False):
    from tests.support.samples import SAMPLES, reader_for
    from toolwire import Client, Request, ToolwireError, dumps, loads
    from toolwire.protocols.converse.eventstream import EventStreamFramer
    from toolwire.runtime.framing import SseFramer

    MODELS = {name: sample.model_for("http://localhost/v1") for name, sample in SAMPLES.items()}
    for _name, _model in MODELS.items():  # Protocols are imported at first use.
        reader_for(_name)
        Client().prepare(_model, "Hi")

JUNK = [None, True, -1, 0, 1, 2**70, 0.5, "", "x", "\ud83d", "\ude00", [], [None], [{}], {}]


def frames(framer, chunks):
    found = []
    try:
        for chunk in chunks:
            found.extend(framer.feed(chunk))
        found.extend(framer.close())
    except ToolwireError as error:
        found.append(type(error))
    return found


def check_framer(make, data):
    size = len(data) % 7 + 1
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    assert frames(make(1 << 20), chunks) == frames(make(1 << 20), [data])


def check_eventstream(data):
    check_framer(EventStreamFramer, data)
    # Repeat with valid checksums, since random bytes would never pass that check.
    prelude = (len(data[1:]) + 16).to_bytes(4) + int.from_bytes(data[:1]).to_bytes(4)
    message = prelude + zlib.crc32(prelude).to_bytes(4) + data[1:]
    check_framer(EventStreamFramer, message + zlib.crc32(message).to_bytes(4))


def check_protocol(name, data):
    """`data` is a plain body, or lines of an event's name, a tab and its payload."""
    reader = reader_for(name)
    try:
        if b"\t" not in data:
            reader.feed(data)
        for line in data.split(b"\n") if b"\t" in data else ():
            if not reader.out.done:
                reader.frame(*line.partition(b"\t")[::2])
        reader.close()
    except ToolwireError as error:
        str(error)
    message = reader.out.response().message
    assert loads(dumps([message])) == [message]
    for model in MODELS.values():
        try:
            Client().prepare(model, Request(["Hi", message]))
        except ToolwireError:
            assert model is not MODELS[name], "a provider's own reply must go back to it"


def mutate(data, max_size, seed):
    """Mostly changes the JSON's structure, since changed bytes seldom parse."""
    rng, lines = random.Random(seed), data.split(b"\n")
    place, other = rng.randrange(len(lines)), rng.choice(lines)
    name, tab, payload = lines[place].rpartition(b"\t")
    try:
        document, donor = json.loads(payload), json.loads(other.rpartition(b"\t")[2])
        spots, gifts = list(children(document)), list(children(donor))
        (node, key), (source, gift) = rng.choice(spots), rng.choice(gifts)
    except (ValueError, IndexError, RecursionError):
        return atheris.Mutate(data, max_size)
    match rng.randrange(8):
        case 0:
            return atheris.Mutate(data, max_size)
        case 1:
            return b"\n".join([*lines[:place], other, *lines[place:]])[:max_size]
        case 2:
            return b"\n".join(lines[:place] + lines[place + 1 :])
        case 3:
            del node[key]
        case 4 if isinstance(node, dict) and isinstance(gift, str):
            node[gift] = source[gift]
        case 5:
            node[key] = source[gift]
        case _:
            node[key] = rng.choice(JUNK)
    lines[place] = name + tab + json.dumps(document).encode()
    return b"\n".join(lines)[:max_size]


def children(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from children(node[key])


def seeds(target):
    if target == "sse":
        return SAMPLES["responses"].EVENTS
    if target == "eventstream":
        events = SAMPLES["converse"].EVENTS
        return [*events, *(event[7:8] + event[12:-4] for event in events)]
    found = frames(MODELS[target].protocol.framer(1 << 20), SAMPLES[target].EVENTS)
    return [SAMPLES[target].PLAIN, b"\n".join(name + b"\t" + data for name, data in found)]


def main():
    _, target, *options = sys.argv
    checks = {"sse": lambda data: check_framer(SseFramer, data), "eventstream": check_eventstream}
    check = checks.get(target, lambda data: check_protocol(target, data))
    corpus = Path(tempfile.mkdtemp(prefix="toolwire-fuzz-"))
    for number, seed in enumerate(seeds(target)):
        (corpus / str(number)).write_bytes(seed)
    mutator = {} if target in checks else {"custom_mutator": mutate}
    atheris.Setup(
        [sys.argv[0], f"-artifact_prefix={corpus}/", str(corpus), *options], check, **mutator
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
