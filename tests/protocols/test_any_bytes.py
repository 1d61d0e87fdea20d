"""Properties of every decoder, on bytes alone, since a socket would join the chunks."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.samples import SAMPLES, read
from toolwire import ToolwireError

SSE = [name for name in SAMPLES if name != "converse"]


@pytest.mark.parametrize("protocol", SAMPLES)
@settings(max_examples=60)
@given(data=st.data())
def test_any_chunking_gives_the_same_events(protocol, data):
    body = data.draw(st.sampled_from([b"".join(SAMPLES[protocol].EVENTS), SAMPLES[protocol].PLAIN]))
    places = [0, *sorted(data.draw(st.lists(st.integers(0, len(body)), max_size=30))), len(body)]
    chunks = [body[places[i] : places[i + 1]] for i in range(len(places) - 1)]
    assert read(protocol, chunks) == read(protocol, [body])


@pytest.mark.parametrize("protocol", SSE)
@pytest.mark.parametrize("line_end", [b"\n", b"\r", b"\r\n"])
def test_so_do_any_line_end_a_bom_comments_and_single_bytes(protocol, line_end):
    events = SAMPLES[protocol].EVENTS
    body = b"\xef\xbb\xbf" + b": keep-alive\n\n".join(events).replace(b"\r\n", b"\n")
    body = body.replace(b"data: {", b"data:{\ndata: ").replace(b"\n", line_end)
    assert read(protocol, [bytes([byte]) for byte in body]) == read(protocol, events)


@pytest.mark.parametrize("protocol", SAMPLES)
def test_a_cut_at_any_byte_gives_the_whole_answer_or_an_error(protocol):
    stream = b"".join(SAMPLES[protocol].EVENTS)
    whole = read(protocol, [stream])[1]
    for body in (stream, SAMPLES[protocol].PLAIN):
        for end in range(len(body)):
            try:
                _, response = read(protocol, [body[:end]])
            except ToolwireError:
                continue
            assert (response.message, response.finish_reason) == (
                whole.message,
                whole.finish_reason,
            )
