from tests.protocols.chat.sample import model_for
from tests.support.recordings import mismatches


async def test_every_recording_gives_its_expected_values():
    assert await mismatches("openai-chat", model_for) == {}
