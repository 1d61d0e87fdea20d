"""A stand-in for every embeddings API. A text's vector begins with the number that ends it."""

import base64
import json
import re
import struct

from toolwire import providers
from toolwire.testing import RawReply


def model_at(server, spec, **known):
    name, _, id = spec.partition(":")
    provider = providers.model(f"{name}:m", base_url=server.url, api_key="dummy").provider
    return provider.embedding(id, **known)


def numbered(count):
    return [f"text {number}" for number in range(count)]


def texts_in(body):
    match body:
        case {"input": texts} | {"texts": texts}:
            return [texts] if isinstance(texts, str) else texts
        case {"requests": items}:
            return [text for item in items for text in texts_in(item)]
        case {"instances": items}:
            return [item["content"] for item in items]
        case {"content": {"parts": [{"text": text}, *_]}} | {"inputText": text}:
            return [text]
    return [body["singleEmbeddingParams"]["text"]["value"]]


def answer(request):
    """Vectors of two numbers, and one token for each text."""
    body = request.json
    vectors = [[int(re.search(r"\d+$", text)[0]), 0.5] for text in texts_in(body)]
    count = len(vectors)
    usage = {"usageMetadata": {"promptTokenCount": count}}
    if "input" in body:
        if body.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack("<2f", *v)).decode() for v in vectors]
        data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        reply = {"data": data[::-1], "usage": {"prompt_tokens": count}}
    elif "requests" in body:
        reply = {"embeddings": [{"values": vector} for vector in vectors], **usage}
    elif "content" in body:
        reply = {"embedding": {"values": vectors[0]}, **usage}
    elif "instances" in body:
        found = [{"values": vector, "statistics": {"token_count": 1}} for vector in vectors]
        reply = {"predictions": [{"embeddings": each} for each in found]}
    elif "inputText" in body:
        reply = {"embedding": vectors[0], "inputTextTokenCount": 1}
    elif "texts" in body:
        reply = {"embeddings": {"float": vectors} if "v4" in request.path else vectors}
    else:
        reply = {"embeddings": [{"embedding": vectors[0]}]}
    return RawReply(json.dumps(reply), headers={"x-amzn-bedrock-input-token-count": str(count)})
