from contextlib import asynccontextmanager

import openai

from benchmarks.clients import openai_arguments, openai_text


@asynccontextmanager
async def connect(url, protocol, history, tools, http_client=None):
    async def ask(model):
        arguments = openai_arguments(protocol, history, tools)
        api = client.responses if protocol == "responses" else client.chat.completions
        return await openai_text(protocol, await api.create(model=model, **arguments))

    async with openai.AsyncOpenAI(api_key="dummy", base_url=url, http_client=http_client) as client:
        yield ask
