openapi: 3.1.0
info:
  title: Bedrock's embeddings
  version: "1"
  description: >-
    What toolwire sends to, and reads from, embedding models on Amazon Bedrock. Each family of
    models has its own body. Reply fields are required only where reading needs them.

paths:
  /model/{model}/invoke:
    post:
      operationId: invokeModel
      parameters:
        - {name: model, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - $ref: "#/components/schemas/TitanRequest"
                - $ref: "#/components/schemas/CohereRequest"
                - $ref: "#/components/schemas/NovaRequest"
      responses:
        "200":
          description: The vectors, in the family's own shape.
          content:
            application/json:
              schema:
                anyOf:
                  - $ref: "#/components/schemas/TitanReply"
                  - $ref: "#/components/schemas/CohereReply"
                  - $ref: "#/components/schemas/NovaReply"

components:
  schemas:
    # Titan

    TitanRequest:
      type: object
      required: [inputText]
      properties:
        inputText: {type: string}
        dimensions: {type: integer}

    TitanReply:
      type: object
      required: [embedding]
      properties:
        embedding: {type: array, items: {type: number}}
        inputTextTokenCount: {type: integer}

    # Cohere

    CohereRequest:
      type: object
      required: [texts, input_type]
      properties:
        texts: {type: array, items: {type: string}}
        input_type: {type: string}
        output_dimension: {type: integer}
        truncate: {type: string, enum: [NONE, START, END]}

    CohereReply:
      type: object
      required: [embeddings]
      properties:
        embeddings:
          description: A list from version 3, and lists by their type of number from version 4.
          anyOf:
            - {type: array, items: {type: array, items: {type: number}}}
            - $ref: "#/components/schemas/CohereVectors"

    CohereVectors:
      type: object
      required: [float]
      properties:
        float: {type: array, items: {type: array, items: {type: number}}}

    # Nova

    NovaRequest:
      type: object
      required: [taskType, singleEmbeddingParams]
      properties:
        taskType: {type: string, enum: [SINGLE_EMBEDDING]}
        singleEmbeddingParams: {$ref: "#/components/schemas/NovaParams"}

    NovaParams:
      type: object
      required: [embeddingPurpose, text]
      properties:
        embeddingPurpose: {type: string}
        embeddingDimension: {type: integer}
        text: {$ref: "#/components/schemas/NovaText"}

    NovaText:
      type: object
      required: [value, truncationMode]
      properties:
        value: {type: string}
        truncationMode: {type: string, enum: [NONE, START, END]}

    NovaReply:
      type: object
      required: [embeddings]
      properties:
        embeddings: {type: array, items: {$ref: "#/components/schemas/NovaVector"}}

    NovaVector:
      type: object
      required: [embedding]
      properties:
        embedding: {type: array, items: {type: number}}
