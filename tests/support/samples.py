"""One sample reply of each protocol, and a way to read bytes with no socket."""

from importlib import import_module

from toolwire import Limits
from toolwire.protocols.decoding.assembler import Assembler
from toolwire.protocols.decoding.reader import Reader

SAMPLES = {
    name: import_module(f"tests.protocols.{name}.sample")
    for name in ("responses", "chat", "messages", "gemini", "converse")
}


def reader_for(name):
    model = SAMPLES[name].model_for("http://localhost/v1")
    return Reader(model.protocol, Assembler(model.target), Limits())


def read(name, chunks):
    """The events and the response in `chunks`."""
    reader = reader_for(name)
    for chunk in chunks:
        reader.feed(chunk)
    reader.close()
    return reader.take(), reader.out.response()
