"""Errors that only their wording tells apart, as each host words them."""

import pytest

import toolwire as tw
from toolwire.testing import ErrorReply

OVERFLOWS = [
    ("Alibaba", 400, "Range of input length should be [1, 8]"),
    ("Anthropic", 400, "input length and `max_tokens` exceed context limit: 7 + 2 > 8"),
    ("Bedrock", 400, "Input is too long for requested model."),
    ("Bedrock", 400, "Too many input tokens."),
    ("Cerebras", 400, "Current length is 9 while limit is 8"),
    ("Cohere", 400, "too many tokens: 9"),
    ("Cohere", 400, "total tokens 9 exceeds the model's limit"),
    ("Copilot", 400, "prompt token count of 9 exceeds the limit of 8"),
    ("Groq", 400, "Please reduce the length of the messages or completion."),
    ("Hugging Face", 422, "`inputs` tokens + `max_new_tokens` must be <= 8"),
    ("Kimi", 400, "Your request exceeded model token limit: 8 (requested: 9)"),
    ("Kimi", 401, "Your plan supports only 256K context."),
    ("llama.cpp", 400, "request (9 tokens) exceeds the available context size"),
    ("llama.cpp", 500, "input (9 tokens) is too large to process."),
    ("LM Studio", 400, "tokens to keep from the initial prompt is greater than the context length"),
    ("MiniMax", 400, "invalid params, context window exceeds limit"),
    ("Mistral", 400, "Prompt contains 9 tokens, too large for model with 8 maximum context length"),
    ("Mistral", 400, "Too many inputs in request, split into more batches."),
    ("Ollama", 400, "prompt too long; exceeded max context length by 1 tokens"),
    ("OpenAI", 400, "Input tokens exceed the configured limit of 8 tokens."),
    ("Poolside", 400, "Input length 9 exceeds the maximum allowed input length of 8 tokens."),
    ("Together", 400, "The input (9 tokens) is longer than the model's context length (8 tokens)."),
    ("Vertex", 400, "The input exceeds the maximum number of tokens."),
    ("Vertex", 400, "Request payload size exceeds the limit."),
    ("vLLM", 400, "However, the model's context length is only 8 tokens."),
    ("xAI", 400, "This model's maximum prompt length is 8 but the request contains 9 tokens."),
    ("Z.ai", 400, "Prompt exceeds max length"),
    ("Z.ai", 400, "tokens in request more than max tokens allowed"),
]
SCHEMA_REFUSALS = [
    ("Bedrock", 400, "The value at toolConfig.tools.0.toolSpec.inputSchema.json.type is wrong."),
    ("Cerebras", 400, "Unsupported JSON schema fields: {'minItems'}"),
    ("Fireworks", 500, "JSON Schema not supported: could not understand the instance `{}`"),
    ("Gemini", 400, "The specified schema produces a constraint that has too many states."),
    ("Groq", 400, "invalid JSON schema for tool f, tools[4].function.parameters: no 'properties'"),
    ("llama.cpp", 400, "Failed to initialize samplers: failed to parse grammar"),
    ("llama.cpp", 400, 'Unable to generate parser for this template. Unrecognized schema: "a"'),
    ("llama.cpp", 500, "JSON schema conversion failed:\nPattern must start with '^'"),
    ("LM Studio", 400, '[{"path":[0,"function","parameters","properties"],"message":"Required"}]'),
    ("Moonshot", 400, "This is not a valid moonshot flavored json schema, details: <At 'root'>"),
    ("Ollama", 400, "cannot unmarshal into Go struct field .tools.function.parameters.properties"),
    ("OpenAI", 400, "Invalid schema for function 'f': 'context_length' is not required."),
    ("Vertex", 400, "`f` functionDeclaration `parameters.a` schema didn't specify the type."),
    ("vLLM", 400, "The provided JSON schema contains features not supported by xgrammar."),
    ("vLLM", 400, "Failed to transform json schema into a grammar: unsupported keyword"),
    ("vLLM", 400, "Grammar error: unsatisfiable schema"),
    ("xAI", 400, "f: tool parameter root must be an object type"),
]
SPENT_QUOTAS = [
    ("Anthropic", 400, "You have reached your specified API usage limits."),
    ("Anthropic", 400, "You have reached your specified workspace API usage limits."),
    ("xAI", 403, "Your team has either used all available credits or reached its limit."),
    ("xAI", 429, "Your team has either used all available credits or reached its limit."),
    ("Z.ai", 429, "Insufficient balance or no resource package."),
]
# Shortening the conversation or changing a schema would cure none of these.
LOOKALIKES = [
    (400, "max_tokens exceeds the limit of 8192", tw.ProviderError),
    (400, "The image's size exceeds the limit of 5 MB.", tw.ProviderError),
    (400, "Invalid 'user': string too long.", tw.ProviderError),
    (400, "Invalid 'tools[0].function.name': string too long.", tw.ProviderError),
    (400, "Unable to generate parser for this template. Roles must alternate.", tw.ProviderError),
    (400, "The parameters for tool f did not match schema.", tw.ProviderError),
    (400, "Too many tokens, please wait before trying again.", tw.RateLimitError),
    (413, "Request too large for model `m` on tokens per minute (TPM).", tw.RateLimitError),
    (403, "Your key may not use this context window.", tw.AuthenticationError),
]


@pytest.fixture
def class_of(server):
    async def class_of(status, message):
        server.script(ErrorReply(status, message))
        async with tw.Client(max_retries=0) as client:
            with pytest.raises(tw.ProviderError) as caught:
                await client.generate(server.model(), "Hi")
        return type(caught.value)

    return class_of


@pytest.mark.parametrize(
    ("wordings", "kind"),
    [
        (OVERFLOWS, tw.ContextOverflowError),
        (SCHEMA_REFUSALS, tw.SchemaRefusedError),
        (SPENT_QUOTAS, tw.QuotaError),
    ],
)
async def test_each_host_s_wording_has_its_class(class_of, wordings, kind):
    for host, status, message in wordings:
        assert await class_of(status, message) is kind, f"{host}: {message}"


@pytest.mark.parametrize(("status", "message", "kind"), LOOKALIKES)
async def test_similar_words_do_not_mislead(class_of, status, message, kind):
    assert await class_of(status, message) is kind
