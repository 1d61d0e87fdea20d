openapi: 3.1.0
info:
  title: Google's embeddings
  version: "1"
  description: >-
    What toolwire sends to, and reads from, embedding models on the Gemini API and Vertex AI.
    Reply fields are required only where reading needs them.

paths:
  /models/{model}:batchEmbedContents:
    post:
      operationId: batchEmbedContents
      parameters:
        - {name: model, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/BatchRequest"}
      responses:
        "200":
          description: The Gemini API's vectors, in the order of the requests.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/BatchReply"}
  /models/{model}:embedContent:
    post:
      operationId: embedContent
      parameters:
        - {name: model, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/SingleRequest"}
      responses:
        "200":
          description: The one vector of a multimodal model on Vertex AI.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SingleReply"}
  /models/{model}:predict:
    post:
      operationId: predict
      parameters:
        - {name: model, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/PredictRequest"}
      responses:
        "200":
          description: The vectors of a text model on Vertex AI, in order.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/PredictReply"}

components:
  schemas:
    Content:
      description: One content gives one vector, however many parts it has.
      type: object
      required: [parts]
      properties:
        parts: {type: array, items: {$ref: "#/components/schemas/Part"}}

    Part:
      type: object
      required: [text]
      properties:
        text: {type: string}

    Settings:
      type: object
      properties:
        taskType: {type: string}
        outputDimensionality: {type: integer}
        autoTruncate:
          description: If false, a text that is too long is refused instead of cut short.
          type: boolean

    Embedding:
      type: object
      required: [values]
      properties:
        values: {type: array, items: {type: number}}
        statistics: {$ref: "#/components/schemas/Statistics"}

    Statistics:
      description: Only on Vertex AI.
      type: object
      properties:
        token_count: {type: number}
        truncated: {type: boolean}

    Usage:
      type: object
      properties:
        promptTokenCount: {type: integer}

    # The Gemini API

    BatchRequest:
      type: object
      required: [requests]
      properties:
        requests: {type: array, items: {$ref: "#/components/schemas/BatchItem"}}

    BatchItem:
      type: object
      required: [content]
      properties:
        model:
          description: The model in the path again, as `models/NAME`. Vertex AI takes none.
          type: string
        content: {$ref: "#/components/schemas/Content"}
        taskType: {type: string}
        outputDimensionality: {type: integer}
        embedContentConfig: {$ref: "#/components/schemas/Settings"}

    BatchReply:
      type: object
      required: [embeddings]
      properties:
        embeddings: {type: array, items: {$ref: "#/components/schemas/Embedding"}}
        truncated: {description: "On Vertex AI: some text was cut short.", type: boolean}
        usageMetadata: {$ref: "#/components/schemas/Usage"}

    # Vertex AI

    SingleRequest:
      type: object
      required: [content]
      properties:
        content: {$ref: "#/components/schemas/Content"}
        embedContentConfig: {$ref: "#/components/schemas/Settings"}

    SingleReply:
      type: object
      required: [embedding]
      properties:
        embedding: {$ref: "#/components/schemas/Embedding"}
        truncated: {type: boolean}
        usageMetadata: {$ref: "#/components/schemas/Usage"}

    PredictRequest:
      type: object
      required: [instances]
      properties:
        instances: {type: array, items: {$ref: "#/components/schemas/Instance"}}
        parameters: {$ref: "#/components/schemas/Settings"}

    Instance:
      type: object
      required: [content]
      properties:
        content: {type: string}
        task_type: {type: string}

    PredictReply:
      type: object
      required: [predictions]
      properties:
        predictions: {type: array, items: {$ref: "#/components/schemas/Prediction"}}

    Prediction:
      type: object
      required: [embeddings]
      properties:
        embeddings: {$ref: "#/components/schemas/Embedding"}
