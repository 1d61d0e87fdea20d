"""Fuzzes one decoder with atheris: python -m fuzz.decoders TARGET [libFuzzer options]

A target is sse, eventstream, a protocol's name, or one of `documents.TARGETS`. Framers must not
depend on chunking. A protocol must give a response that can be stored and sent back, or a
ToolwireError.
"""

import sys
import tempfile
import zlib
from functools import partial
from pathlib import Path

import atheris

from fuzz.mutation import mutate

instrumenting = partial(
    atheris.instrument_imports,
    include=["toolwire", "toolwire_codegen"],
    exclude=["toolwire.testing"],
    enable_loader_override=False,
)

with instrumenting():
    from fuzz import documents
    from tests.support.samples import SAMPLES, reader_for
    from toolwire import Client, Request, ToolwireError, dumps, loads
    from toolwire.protocols.converse.eventstream import EventStreamFramer
    from toolwire.runtime.framing import SseFramer

    MODELS = {name: sample.model_for("http://localhost/v1") for name, sample in SAMPLES.items()}
    for _name, _model in MODELS.items():  # Protocols are imported at first use.
        reader_for(_name)
        Client().prepare(_model, "Hi")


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


def seeds(target):
    if target in documents.TARGETS:
        return documents.TARGETS[target].seeds()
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
    if target in documents.TARGETS:
        check = documents.TARGETS[target].check
    corpus = Path(tempfile.mkdtemp(prefix="toolwire-fuzz-"))
    with instrumenting():  # The seeds are run here for the modules that they import.
        for number, seed in enumerate(seeds(target)):
            (corpus / str(number)).write_bytes(seed)
            check(seed)
    mutator = {} if target in checks else {"custom_mutator": mutate}
    atheris.Setup(
        [sys.argv[0], f"-artifact_prefix={corpus}/", str(corpus), *options], check, **mutator
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
