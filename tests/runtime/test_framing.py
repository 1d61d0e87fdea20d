import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwire import LimitError
from toolwire.runtime.framing import SseFramer


def frames(*chunks, limit=1000):
    framer = SseFramer(limit)
    return [frame for chunk in chunks for frame in framer.feed(chunk)]


@pytest.mark.parametrize(
    ("stream", "expected"),
    [
        (b"event: a\ndata: 1\n\ndata:2\n\n", [(b"a", b"1"), (b"", b"2")]),
        (b"data: 1\r\rdata: 2\r\n\r\ndata: 3\n\r", [(b"", b"1"), (b"", b"2"), (b"", b"3")]),
        (b"\xef\xbb\xbfdata: 1\n\n\xef\xbb\xbfdata: 2\n\n", [(b"", b"1")]),
        (b": hello\nid: 1\nretry: 5\ndata: a\n: there\ndata\ndata:  b\n\n", [(b"", b"a\n\n b")]),
        (b"event: lost\n\ndata: 1\n\n", [(b"", b"1")]),
        ("data: a\u2028b\x85c\x0bd\n\n".encode(), [(b"", "a\u2028b\x85c\x0bd".encode())]),
        (b"data : no\n\nData: no\n\ndata: unfinished\n", []),
    ],
)
def test_the_standard(stream, expected):
    assert frames(stream) == expected
    assert frames(*(bytes([byte]) for byte in stream)) == expected


def by_the_book(stream):
    """The standard's algorithm, on a whole stream."""
    events, name, data = [], b"", []
    for line in re.split(rb"\r\n|\r|\n", stream.removeprefix(b"\xef\xbb\xbf"))[:-1]:
        key, value = re.fullmatch(rb"([^:]*):? ?(.*)", line).groups()
        if not line:
            events += [(name, b"\n".join(data))] if data else []
            name, data = b"", []
        elif key == b"data":
            data.append(value)
        elif key == b"event":
            name = value
    return events


TOKENS = [b"data", b"data: ", b"event:", b":", b" ", b"x", b"\n", b"\n", b"\r", b"\xef\xbb\xbf"]


@given(st.lists(st.sampled_from(TOKENS), max_size=40).map(b"".join), st.lists(st.integers(0, 99)))
def test_any_stream_in_any_chunks_reads_as_the_standard_says(stream, cuts):
    places = [0, *sorted(cuts), None]
    chunks = [stream[places[i] : places[i + 1]] for i in range(len(places) - 1)]
    assert frames(*chunks) == by_the_book(stream)


@pytest.mark.parametrize("piece", [b"x", b"data: x\n", b"data\n"])
def test_an_event_that_never_ends_is_refused(piece):
    with pytest.raises(LimitError, match="max_event_bytes"):
        frames(*[piece] * 2000)


def test_the_limit_is_for_each_event_not_for_the_stream():
    assert len(frames((b"data: " + b"x" * 1000 + b"\n\n") * 5)) == 5
