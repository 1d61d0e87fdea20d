import openai

from benchmarks.clients import openai_httpx


def connect(*arguments):
    return openai_httpx.connect(*arguments, http_client=openai.DefaultAioHttpClient())
