from contextlib import asynccontextmanager

import litellm

from benchmarks.clients import openai_arguments, openai_text


@asynccontextmanager
async def connect(url, protocol, history, tools):
    create = litellm.aresponses if protocol == "responses" else litellm.acompletion

    known = set()

    async def ask(model):
        if model not in known:  # For a model that it does not know, it only pretends to stream.
            facts = {
                "litellm_provider": "openai",
                "mode": "chat",
                "supports_native_streaming": True,
            }
            litellm.register_model({f"openai/{model}": facts, model: facts})
            known.add(model)
        arguments = {
            "api_base": url,
            "api_key": "dummy",
            **openai_arguments(protocol, history, tools),
        }
        return await openai_text(protocol, await create(model=f"openai/{model}", **arguments))

    yield ask
