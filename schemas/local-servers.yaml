openapi: 3.1.0
info:
  title: What local servers say about their models
  version: "1"
  description: Only the context length, as llama.cpp, vLLM and Ollama report it.

paths:
  /props:
    get:
      operationId: llamaProperties
      responses:
        "200":
          description: llama.cpp's settings.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Properties"}
  /v1/models:
    get:
      operationId: listModels
      responses:
        "200":
          description: The models that are served.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ModelList"}
  /api/ps:
    get:
      operationId: loadedModels
      responses:
        "200":
          description: The models that Ollama has in memory.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/LoadedModels"}

components:
  schemas:
    Properties:
      type: object
      required: [default_generation_settings]
      properties:
        default_generation_settings: {$ref: "#/components/schemas/SlotSettings"}

    SlotSettings:
      type: object
      properties:
        n_ctx: {description: The context of one request., type: [integer, "null"]}

    ModelList:
      type: object
      required: [data]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/ServedModel"}}

    ServedModel:
      type: object
      required: [id]
      properties:
        id: {type: string}
        max_model_len: {description: At vLLM., type: [integer, "null"]}
        context_length: {description: At some other servers., type: [integer, "null"]}

    LoadedModels:
      type: object
      required: [models]
      properties:
        models: {type: array, items: {$ref: "#/components/schemas/LoadedModel"}}

    LoadedModel:
      type: object
      required: [name]
      properties:
        name: {type: string}
        context_length:
          description: As loaded, which may be far less than the model was trained for.
          type: [integer, "null"]
