from tests.protocols.gemini.sample import model_for
from tests.support.recordings import mismatches


async def test_every_recording_gives_its_expected_values():
    assert await mismatches("gemini", model_for) == {}
