openapi: 3.1.0
info:
  title: Providers' batch APIs
  version: "1"
  description: >-
    What toolwire sends to, and reads from, the batch APIs of OpenAI, Mistral, Anthropic and Gemini.
    A model call's body and its reply are described by that protocol's own document, so they have no
    type here. Reply fields are required only where reading needs them.

paths: {}

components:
  schemas:
    # OpenAI

    OpenAILine:
      description: A line of the input file, which also has the call's `body`.
      type: object
      required: [custom_id, method, url]
      properties:
        custom_id: {type: string}
        method: {type: string, enum: [POST]}
        url: {type: string}

    OpenAICreate:
      type: object
      required: [input_file_id, endpoint, completion_window, metadata]
      properties:
        input_file_id: {type: string}
        endpoint: {type: string}
        completion_window: {type: string, enum: [24h]}
        metadata: {type: object, additionalProperties: {type: string}}

    OpenAIBatch:
      type: object
      required: [id, status]
      properties:
        id: {type: string}
        status: {type: string}
        output_file_id: {type: [string, "null"]}
        error_file_id: {type: [string, "null"]}
        metadata: {type: [object, "null"]}
        created_at: {type: [number, "null"]}
        errors:
          anyOf: [{$ref: "#/components/schemas/OpenAIProblems"}, {type: "null"}]

    OpenAIProblems:
      type: object
      properties:
        data:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/Problem"}

    Problem:
      description: Why a whole batch failed.
      type: object
      properties:
        message: {type: [string, "null"]}
        code: {description: Text at OpenAI and a gRPC number at Google.}
        line: {description: Of the input file; the first is 1., type: [integer, "null"]}

    OpenAIPage:
      type: object
      required: [data]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/OpenAIBatch"}}
        has_more: {type: boolean}

    OpenAIResult:
      description: A line of the output or error file. Mistral's are the same.
      type: object
      required: [custom_id]
      properties:
        custom_id: {type: string}
        response:
          anyOf: [{$ref: "#/components/schemas/OpenAIReply"}, {type: "null"}]
        error: {}

    OpenAIReply:
      type: object
      properties:
        status_code: {type: [integer, "null"]}
        body: {}

    # Mistral

    MistralLine:
      description: A request, inline or in a file, which also has the call's `body`.
      type: object
      required: [custom_id]
      properties:
        custom_id: {type: string}

    MistralCreate:
      type: object
      required: [model, endpoint, metadata]
      properties:
        model: {type: string}
        endpoint: {type: string}
        metadata: {type: object, additionalProperties: {type: string}}
        input_files: {type: array, items: {type: string}}
        requests: {type: array, items: {}}

    MistralBatch:
      type: object
      required: [id, status]
      properties:
        id: {type: string}
        status: {type: string}
        input_files: {type: [array, "null"], items: {type: string}}
        output_file: {type: [string, "null"]}
        error_file: {type: [string, "null"]}
        outputs: {description: The output file's lines., type: [array, "null"], items: {}}
        metadata: {type: [object, "null"]}
        created_at: {type: [number, "null"]}
        errors:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/Problem"}

    MistralPage:
      type: object
      required: [total]
      properties:
        total: {type: integer}
        data:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/MistralBatch"}

    # Anthropic

    AnthropicLine:
      description: A request, which also has the call's body as `params`.
      type: object
      required: [custom_id]
      properties:
        custom_id: {type: string, pattern: "^[A-Za-z0-9_-]{1,64}$"}

    AnthropicCreate:
      type: object
      required: [requests]
      properties:
        requests: {type: array, items: {}}

    AnthropicBatch:
      type: object
      required: [id, processing_status]
      properties:
        id: {type: string}
        processing_status: {type: string}
        request_counts: {type: object, additionalProperties: {type: integer}}
        created_at: {type: string}

    AnthropicPage:
      type: object
      required: [data]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/AnthropicBatch"}}
        has_more: {type: boolean}

    AnthropicResult:
      type: object
      required: [custom_id, result]
      properties:
        custom_id: {type: string}
        result: {$ref: "#/components/schemas/AnthropicOutcome"}

    AnthropicOutcome:
      type: object
      required: [type]
      properties:
        type: {description: "succeeded, errored, canceled or expired.", type: string}
        message: {}
        error: {$ref: "#/components/schemas/AnthropicFailure"}

    AnthropicFailure:
      description: An error's body, with no HTTP status.
      type: object
      properties:
        error: {$ref: "#/components/schemas/AnthropicError"}

    AnthropicError:
      type: object
      properties:
        type: {type: string}

    # Gemini

    GeminiLine:
      description: A request, which also has the call's body as `request`.
      type: object
      properties:
        key: {description: In a file., type: string}
        metadata: {$ref: "#/components/schemas/GeminiKey"}

    GeminiKey:
      description: The caller's own data on an inline request.
      type: object
      properties:
        key: {type: string}

    GeminiCreate:
      type: object
      required: [batch]
      properties:
        batch: {$ref: "#/components/schemas/GeminiJob"}

    GeminiJob:
      type: object
      required: [displayName, inputConfig]
      properties:
        displayName: {type: string}
        inputConfig: {$ref: "#/components/schemas/GeminiInput"}

    GeminiInput:
      type: object
      properties:
        fileName: {type: string}
        requests: {$ref: "#/components/schemas/GeminiRequests"}

    GeminiRequests:
      type: object
      required: [requests]
      properties:
        requests: {type: array, items: {}}

    GeminiOperation:
      type: object
      required: [name]
      properties:
        name: {type: string}
        done: {type: boolean}
        metadata: {$ref: "#/components/schemas/GeminiBatch"}
        response: {$ref: "#/components/schemas/GeminiOutput"}
        error: {$ref: "#/components/schemas/Problem"}

    GeminiBatch:
      type: object
      properties:
        displayName: {type: string}
        state: {type: string}
        createTime: {type: string}
        output: {$ref: "#/components/schemas/GeminiOutput"}

    GeminiOutput:
      type: object
      properties:
        responsesFile: {type: string}
        inlinedResponses: {$ref: "#/components/schemas/GeminiResponses"}

    GeminiResponses:
      type: object
      properties:
        inlinedResponses: {type: array, items: {}}

    GeminiPage:
      type: object
      properties:
        operations: {type: array, items: {$ref: "#/components/schemas/GeminiOperation"}}
        nextPageToken: {type: string}

    GeminiResult:
      type: object
      properties:
        key: {type: string}
        metadata: {$ref: "#/components/schemas/GeminiKey"}
        response: {}
        error: {$ref: "#/components/schemas/Problem"}

    # Input files

    FilePage:
      description: The list of files, under `files` at Google and `data` elsewhere.
      type: object
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/ListedFile"}}
        files: {type: array, items: {$ref: "#/components/schemas/ListedGeminiFile"}}

    ListedFile:
      type: object
      required: [id]
      properties:
        id: {type: string}
        filename: {type: string}

    ListedGeminiFile:
      type: object
      required: [name]
      properties:
        name: {type: string}
        displayName: {type: string}
