from contextlib import asynccontextmanager

import litellm

from benchmarks.clients import openai_arguments, openai_text


@asynccontextmanager
async def connect(url, protocol, turns, tools):
    arguments = {"api_base": url, "api_key": "dummy", **openai_arguments(protocol, turns, tools)}
    create = litellm.aresponses if protocol == "responses" else litellm.acompletion

    async def ask(model):
        return await openai_text(protocol, await create(model=f"openai/{model}", **arguments))

    yield ask
