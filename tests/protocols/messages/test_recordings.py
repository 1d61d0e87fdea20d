from tests.protocols.messages.sample import model_for
from tests.support.recordings import mismatches


async def test_every_recording_gives_its_expected_values():
    assert await mismatches("anthropic-messages", model_for) == {}
