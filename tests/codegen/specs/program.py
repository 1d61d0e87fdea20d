"""A user's program, for clients generated from any recent revision of OpenAI's document."""

from vendor import Client, models

from toolwire.runtime import File


async def main(base_url: str) -> tuple[str, list[float], str]:
    async with Client(base_url=base_url, api_key="dummy") as client:
        tool = models.FunctionTool(name="weather", parameters={"type": "object"}, strict=False)
        request = models.CreateResponse(model="gpt-5.5", input="Hello", tools=[tool])
        text = ""
        async with client.create_response_stream(body=request) as events:
            async for event in events:
                if event.type == "response.output_text.delta":
                    text += event.delta
        embeddings = await client.create_embedding(
            body=models.CreateEmbeddingRequest(model="text-embedding-3-small", input=[text])
        )
        stored = await client.create_file(
            body=models.CreateFileRequest(file=File("notes.txt", text.encode()), purpose="batch")
        )
        return text, embeddings.data[0].embedding, stored.id
