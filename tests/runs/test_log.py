"""The log keeps each part once, lets one writer go on, and notices what is missing."""

import gzip

import pytest
from attrs import evolve

from toolwire import HistoryError, Image, Message, RunState
from toolwire.runs.log import Entry, Log, Notes, open_store
from toolwire.runs.writer import Superseded, Writer


@pytest.fixture
def new_log(tmp_path):
    return lambda: Log(open_store(tmp_path), Entry("run", "agent", "key"), indexed=False)


async def append(writer, state, notes):
    writer.write(state, notes)
    await writer.written()
    await writer.aclose()


async def write(log, count):
    for number in range(count):
        state = evolve(log.state, history=[*log.state.history, f"{number}" * 10_000])
        await append(Writer(log), state, Notes(id="run", messages_taken=number))
    return log


async def test_a_log_keeps_each_message_once(new_log, tmp_path):
    log = await write(new_log(), 10)
    image = Message.user(Image(data=b"\x89PNG", media_type="image/png"))
    await append(Writer(log), RunState([image, *reversed(log.state.history)]), log.notes)
    await (again := new_log()).load(11)
    assert (again.state, again.notes, again.length) == (log.state, log.notes, 11)
    assert sum(len(gzip.decompress(f.read_bytes())) for f in tmp_path.rglob("*.gz")) < 106_000


@pytest.mark.parametrize("has_noticed", [False, True])
async def test_a_writer_that_is_behind_is_refused(new_log, has_noticed):
    ahead = await write(new_log(), 1)
    await (behind := new_log()).load()
    late = Writer(behind)
    await append(Writer(ahead), state := ahead.state.add("Same."), ahead.notes)
    if has_noticed:  # As when a follower in its process has read on.
        await behind.catch_up()
    with pytest.raises(Superseded):
        await append(late, state, behind.notes)


async def test_a_gap_is_not_taken_for_the_end(new_log):
    await (await write(new_log(), 3)).folder.delete(["log/1"])
    with pytest.raises(HistoryError, match=r"log/1\.json\.gz is missing"):
        await new_log().load()


async def test_a_record_in_the_wrong_place(new_log, tmp_path):
    await write(new_log(), 3)
    (tmp_path / "key/log/2.json.gz").replace(tmp_path / "key/log/1.json.gz")
    with pytest.raises(HistoryError, match="Record 1 of the run is damaged"):
        await new_log().load()
