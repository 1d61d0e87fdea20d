import struct

import pytest
from botocore.eventstream import EventStreamBuffer
from hypothesis import given
from hypothesis import strategies as st

from tests.protocols.converse.sample import EVENTS, frame, header, prelude
from toolwire import DecodeError, IncompleteStreamError, LimitError
from toolwire.protocols.converse.eventstream import EventStreamFramer

STREAM = b"".join(EVENTS)
NAMED = header(":event-type", "named")


def frames(*chunks, limit=1 << 20):
    framer = EventStreamFramer(limit)
    return [*(found for chunk in chunks for found in framer.feed(chunk)), *framer.close()]


def as_botocore_reads(data):
    buffer = EventStreamBuffer()
    buffer.add_data(data)
    return [(message.headers[":event-type"].encode(), message.payload) for message in buffer]


@given(st.lists(st.integers(0, len(STREAM))).map(sorted))
def test_any_chunking_gives_what_botocore_reads(cuts):
    chunks = [STREAM[a:b] for a, b in zip([0, *cuts], [*cuts, len(STREAM)], strict=True)]
    assert frames(*chunks) == as_botocore_reads(STREAM)


def test_a_byte_at_a_time():
    assert frames(*(bytes([byte]) for byte in STREAM)) == frames(STREAM)


def test_a_large_event_in_small_chunks():
    data = frame(NAMED, payload := b"x" * 20_000_000)
    chunks = (data[at : at + 4096] for at in range(0, len(data), 4096))
    assert frames(*chunks, limit=len(payload)) == [(b"named", payload)]


def test_headers_of_every_type_are_passed_over():
    values = [b"", b"", b"\1", b"\1" * 2, b"\1" * 4, b"\1" * 8, b"\0\2ab", b"\0\1c", b"\1" * 8]
    others = b"".join(
        struct.pack("BBB", 1, ord("a") + kind, kind) + value
        for kind, value in enumerate([*values, b"\1" * 16])
    )
    data = frame(others + NAMED, b"{}")
    assert frames(data) == as_botocore_reads(data) == [(b"named", b"{}")]


def test_a_flipped_bit_anywhere_is_an_error():
    data = EVENTS[5]
    for bit in range(len(data) * 8):
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(DecodeError, match="checksum"):
            frames(bytes(damaged))


def test_leftover_bytes_are_an_error():
    for size in range(1, len(EVENTS[1])):
        with pytest.raises(IncompleteStreamError):
            frames(EVENTS[0] + EVENTS[1][:size])


def test_the_limit_is_refused_from_the_prelude():
    with pytest.raises(LimitError, match="max_event_bytes"):
        list(EventStreamFramer(100).feed(prelude(16 + 101, 0)))


@pytest.mark.parametrize(
    "data",
    [
        prelude(0, 0),
        prelude(15, 0),
        prelude(20, 5),
        prelude(1 << 30, (1 << 30) - 16),
        frame(b"\1a\x0a"),
        frame(b"\5ab"),
        frame(b"\1a\7\0"),
        frame(b"\1a\7\0\5abc"),
        frame(b"\1a\5abc"),
    ],
)
def test_impossible_frames_with_good_checksums(data):
    with pytest.raises(DecodeError, match="corrupt"):
        frames(data)
