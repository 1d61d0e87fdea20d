openapi: 3.1.0
info:
  title: OpenAI's embeddings
  version: "1"
  description: >-
    What toolwire sends to, and reads from, the embeddings endpoint of OpenAI and of the hosts
    that imitate it. Reply fields are required only where reading needs them.

paths:
  /embeddings:
    post:
      operationId: createEmbeddings
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/EmbeddingsRequest"}
      responses:
        "200":
          description: One vector for each text.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EmbeddingsReply"}
  /api/embed:
    post:
      operationId: embedOnOllama
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/OllamaRequest"}
      responses:
        "200":
          description: The vectors from Ollama's own endpoint, in order.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/OllamaReply"}

components:
  schemas:
    OllamaRequest:
      type: object
      required: [model, input, truncate]
      properties:
        model: {type: string}
        input: {type: array, items: {type: string}}
        truncate:
          description: If false, a text that is too long is refused instead of cut short.
          type: boolean
        dimensions: {type: integer}

    OllamaReply:
      type: object
      required: [embeddings]
      properties:
        embeddings: {type: array, items: {type: array, items: {type: number}}}
        prompt_eval_count: {type: integer}

    EmbeddingsRequest:
      type: object
      required: [model, input]
      properties:
        model: {type: string}
        input: {type: array, items: {type: string}}
        dimensions: {type: integer}
        output_dimension:
          description: Mistral's name for `dimensions`.
          type: integer
        encoding_format: {type: string, enum: [float, base64]}

    EmbeddingsReply:
      type: object
      required: [data]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Embedding"}}
        usage:
          anyOf: [{$ref: "#/components/schemas/Usage"}, {type: "null"}]

    Embedding:
      type: object
      required: [embedding]
      properties:
        index:
          description: The position of its text in the request.
          type: [integer, "null"]
        embedding:
          description: Numbers, or little-endian float32 in base64.
          anyOf: [{type: array, items: {type: number}}, {type: string}]

    Usage:
      type: object
      properties:
        prompt_tokens: {type: [integer, "null"]}
        total_tokens: {type: [integer, "null"]}
