import asyncio
import gzip
import json

import pytest
from attrs import evolve
from obstore.store import MemoryStore

from toolwire import ConfigurationError, HistoryError, Image, Message, RequestError, RunState
from toolwire.temporal.log import Log, Notes
from toolwire.temporal.store import Store, TemporaryError


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


@pytest.mark.parametrize("kind", ["directory", "url", "obstore"])
async def test_objects_are_written_listed_and_removed(tmp_path, kind):
    location = {"directory": tmp_path / "a ü", "url": tmp_path.as_uri(), "obstore": MemoryStore()}
    await (store := Store(location[kind])).check()
    assert await (store / "run").create("log/0", {"text": "Zoë"})
    found = await (store / "run").get("log/0")
    assert found == {"format": "toolwire.durable", "version": 1, "text": "Zoë"}
    assert ([*await store.listing()], await store.folders()) == (["run/log/0"], ["run"])
    await store.delete(["run/log/0"])
    assert (await store.get("run/log/0"), await store.listing()) == (None, {})


async def test_of_many_writers_one_wins(store):
    won = await asyncio.gather(*(store.create("name", {"writer": n}) for n in range(20)))
    winner = (await store.require("name"))["writer"]
    assert won == [n == winner for n in range(20)]
    assert await store.create("name", {"writer": winner})  # As after a reply that was lost.


@pytest.mark.parametrize("name", ["my namespace", "a/b", "ü", "100%"])
async def test_any_namespace_can_be_a_folder(store, name):
    await (store / name / "run").create("log/0", {})
    assert await (store / name).folders() == ["run"]
    assert [*await (store / name / "run").listing()] == ["log/0"]


def packed(**document):
    return gzip.compress(json.dumps(document).encode())


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "is damaged"),
        (b"text", "is damaged"),
        (packed(format="toolwire.durable", version=1)[:-3], "is damaged"),
        (gzip.compress(b"{"), "is damaged"),
        (packed(version=1), 'lacks "format"'),
        (packed(format="toolwire.durable"), 'needs "version"'),
        (packed(format="toolwire.durable", version=2), "version 2.*Upgrade toolwire"),
    ],
    ids=["empty", "no gzip", "cut short", "no JSON", "no format", "no version", "newer"],
)
async def test_a_bad_object_is_named(store, tmp_path, data, complaint):
    (tmp_path / "name.json.gz").write_bytes(data)
    with pytest.raises(HistoryError, match=rf"name\.json\.gz.*{complaint}") as caught:
        await store.get("name")
    assert not isinstance(caught.value, TemporaryError)


def test_a_bad_location_is_refused(tmp_path):
    (tmp_path / "file").touch()
    for location in (None, tmp_path / "file", "gopher://user:hush@nowhere.invalid/runs", ""):
        kind = RequestError if location is None else ConfigurationError
        with pytest.raises(kind, match="store") as caught:
            Store(location)
        assert "hush" not in str(caught.value)


async def write_log(store, count):
    log = Log(store)
    for number in range(count):
        state = evolve(log.state, history=[*log.state.history, f"{number}" * 10_000])
        await log.append(state, Notes(id="run", retries=number))
    return log


async def test_a_log_keeps_each_message_once(store, tmp_path):
    log = await write_log(store, 10)
    image = Message.user(Image(data=b"\x89PNG", media_type="image/png"))
    await log.append(RunState([image, *reversed(log.state.history)]), log.notes)
    await (again := Log(store)).catch_up(11)
    assert (again.state, again.notes, again.length) == (log.state, log.notes, 11)
    assert sum(len(gzip.decompress(f.read_bytes())) for f in tmp_path.rglob("*.gz")) < 106_000


async def test_a_writer_that_is_behind_is_refused(store):
    ahead = await write_log(store, 1)
    await (behind := Log(store)).catch_up()
    await ahead.append(state := ahead.state.add("Same."), ahead.notes)
    with pytest.raises(TemporaryError, match="taken over"):
        await behind.append(state, behind.notes)


async def test_a_gap_is_not_taken_for_the_end(store):
    await write_log(store, 3)
    await store.delete(["log/1"])
    with pytest.raises(HistoryError, match=r"log/1\.json\.gz is missing"):
        await (log := Log(store)).catch_up(await log.stored_length())


async def test_a_record_in_the_wrong_place(store, tmp_path):
    await write_log(store, 3)
    (tmp_path / "log/2.json.gz").replace(tmp_path / "log/1.json.gz")
    with pytest.raises(HistoryError, match="Record 1 of the run is damaged"):
        await Log(store).catch_up()
