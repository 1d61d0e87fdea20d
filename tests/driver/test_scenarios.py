"""Random combinations of features, played straight through and with a crash at each checkpoint."""

import os
from contextlib import suppress

import pytest

from tests.support.scenarios import Scenario, apart_from, summary
from toolwire import Client, RunState, TextDelta, Usage


class Crash(Exception):
    pass


class Play:
    """One user's session with one scenario. Each run starts from the stored text."""

    def __init__(self, seed, server):
        self.scenario = Scenario(seed, streaming_stops=True)
        self.server, server.default = server, self.scenario.reply
        self.stored = RunState("Question 0.").dumps()
        self.checkpoints, self.charged = 0, Usage()

    @property
    def state(self):
        return RunState.loads(self.stored)

    async def play(self, crash_at=None):
        def save(state):
            if self.checkpoints == crash_at:
                raise Crash
            self.checkpoints += 1
            self.stored = state.dumps()

        def on_charge(charge):
            self.charged += charge.usage

        async with Client(on_charge=on_charge) as client:
            while True:
                agent = self.scenario.agent(self.server, client)  # As a new process would.
                async with client.run(agent, state=self.state, checkpoint=save) as run:
                    async for event in run:
                        if isinstance(event, TextDelta) and event.text in self.scenario.stop_at:
                            await run.stop()
                assert summary(self.state) == summary(run.state)
                if not (moves := self.scenario.moves(state := self.state)):
                    return
                for method, arguments, options in moves:
                    state = getattr(state, method)(*arguments, **options)
                self.stored = state.dumps()


@pytest.mark.parametrize("seed", range(int(os.environ.get("TOOLWIRE_SCENARIOS", "6"))))
async def test_a_crash_at_any_checkpoint_changes_nothing(server, seed):
    straight = Play(seed, server)
    await straight.play()
    wanted, result = straight.scenario, straight.state.progress
    assert set(wanted.effects) <= wanted.allowed
    assert set(wanted.effects.values()) <= {1}
    assert result.usage == straight.charged == wanted.billed
    assert len(set(straight.state.call_ids)) == len(straight.state.call_ids)

    for crash_at in range(straight.checkpoints):
        crashed = Play(seed, server)
        with suppress(Crash):
            await crashed.play(crash_at)
        cut = {call.arguments["tag"]: call.name for call in crashed.state.interrupted}
        await crashed.play()
        got, state = crashed.scenario, crashed.state

        assert set(got.effects) <= got.allowed
        for key in {*got.effects, *wanted.effects}:
            if key[0] not in cut:
                assert got.effects[key] == wanted.effects[key], (crash_at, key)
            elif cut[key[0]] != "read":
                assert got.effects[key] <= 1, (crash_at, key)
        assert apart_from(cut, summary(state)) == apart_from(cut, summary(straight.state)), crash_at
        # An interrupted call's result has another size, which may move a compaction.
        if not (cut and got.compacts):
            sent = [set(apart_from(cut, each.requests)) for each in (got, wanted)]
            assert sent[0] == sent[1], crash_at
            assert state.progress.usage == result.usage, crash_at
