"""Its direct model interface, which is lighter than an agent."""

from contextlib import asynccontextmanager

from pydantic_ai import messages as m
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.tools import ToolDefinition

from benchmarks.clients import QUESTION


def conversation(turns):
    history = []
    for question, call_id, name, arguments, result, answer in turns:
        history += [
            m.ModelRequest([m.UserPromptPart(question)]),
            m.ModelResponse([m.ToolCallPart(name, arguments, call_id)]),
            m.ModelRequest([m.ToolReturnPart(name, result, call_id)]),
            m.ModelResponse([m.TextPart(answer)]),
        ]
    return history


@asynccontextmanager
async def connect(url, protocol, history, tools):
    provider = OpenAIProvider(api_key="dummy", base_url=url)
    parameters = ModelRequestParameters(
        function_tools=[
            ToolDefinition(
                name=t["name"], description=t["description"], parameters_json_schema=t["parameters"]
            )
            for t in tools
        ]
    )
    kind, models = OpenAIResponsesModel if protocol == "responses" else OpenAIChatModel, {}

    async def ask(model):
        if model not in models:
            models[model] = kind(model, provider=provider)
        text, messages = [], [*history(conversation), m.ModelRequest.user_text_prompt(QUESTION)]
        async with model_request_stream(
            models[model], messages, model_request_parameters=parameters
        ) as stream:
            async for event in stream:
                if isinstance(event, m.PartStartEvent):
                    text.append(event.part.content)
                elif isinstance(event, m.PartDeltaEvent):
                    text.append(event.delta.content_delta)
        return "".join(text)

    yield ask
