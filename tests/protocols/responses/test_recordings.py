from tests.support.recordings import mismatches
from toolwire.providers import OpenAI


def model_for(url):
    return OpenAI(api_key="dummy", base_url=url).responses("gpt-5.5")


async def test_every_recording_gives_its_expected_values():
    assert await mismatches("openai-responses", model_for) == {}
