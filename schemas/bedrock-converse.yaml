openapi: 3.1.0
info:
  title: The Converse protocol
  version: "1"
  description: >-
    What toolwire sends to, and reads from, Amazon Bedrock's Converse API. AWS writes a union as an
    object with one member set, so a variant that is not listed here is kept as an extra field.
    Replies require only what we cannot do without. Bytes travel in base 64.

paths:
  /model/{modelId}/converse:
    parameters:
      - {name: modelId, in: path, required: true, schema: {type: string}}
    post:
      operationId: converse
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ConverseRequest"}
      responses:
        "200":
          description: The whole reply.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ConverseResponse"}
  /model/{modelId}/converse-stream:
    parameters:
      - {name: modelId, in: path, required: true, schema: {type: string}}
    post:
      operationId: converseStream
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ConverseRequest"}
      responses:
        "200":
          description: Binary frames, each with a JSON payload that its `:event-type` header names.
          content:
            application/vnd.amazon.eventstream:
              schema:
                anyOf:
                  - $ref: "#/components/schemas/MessageStart"
                  - $ref: "#/components/schemas/ContentBlockStart"
                  - $ref: "#/components/schemas/ContentBlockDelta"
                  - $ref: "#/components/schemas/ContentBlockStop"
                  - $ref: "#/components/schemas/MessageStop"
                  - $ref: "#/components/schemas/Metadata"
  /model/{modelId}/count-tokens:
    post:
      operationId: countTokens
      parameters:
        - {name: modelId, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CountTokens"}
      responses:
        "200":
          description: The number of input tokens.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TokenCount"}

components:
  schemas:
    # The request

    ConverseOptions:
      description: Settings that only this protocol has. Pass them as `Request.options`.
      type: object
      properties:
        additionalModelRequestFields:
          description: Vendor-specific settings that Bedrock passes to the model unchanged.
          anyOf:
            - $ref: "#/components/schemas/ClaudeFields"
            - $ref: "#/components/schemas/NovaFields"
            - $ref: "#/components/schemas/EffortFields"
            - type: object
        additionalModelResponseFieldPaths:
          description: JSON pointers into the model's own reply. The values appear in raw events.
          type: array
          items: {type: string}
        guardrailConfig: {$ref: "#/components/schemas/GuardrailConfig"}
        outputConfig: {$ref: "#/components/schemas/OutputConfig"}
        performanceConfig: {$ref: "#/components/schemas/PerformanceConfig"}
        projectIdentifier: {type: string}
        promptVariables:
          description: Values for a managed prompt, whose ARN is then the model's id.
          type: object
          additionalProperties: {$ref: "#/components/schemas/TextBlock"}
        requestMetadata:
          description: Labels for the invocation log.
          type: object
          additionalProperties: {type: string}
        serviceTier: {$ref: "#/components/schemas/ServiceTier"}

    ConverseRequest:
      allOf:
        - type: object
          properties:
            system:
              type: array
              items: {$ref: "#/components/schemas/ContentBlock"}
            messages:
              type: array
              items: {$ref: "#/components/schemas/Message"}
            toolConfig: {$ref: "#/components/schemas/ToolConfig"}
            inferenceConfig: {$ref: "#/components/schemas/InferenceConfig"}
        - $ref: "#/components/schemas/ConverseOptions"

    InferenceConfig:
      type: object
      properties:
        maxTokens: {type: integer}
        temperature: {type: number}
        topP: {type: number}
        stopSequences:
          type: array
          items: {type: string}

    GuardrailConfig:
      type: object
      required: [guardrailIdentifier, guardrailVersion]
      properties:
        guardrailIdentifier: {type: string}
        guardrailVersion: {type: string}
        trace: {type: string, enum: [enabled, disabled, enabled_full]}
        streamProcessingMode:
          description: Whether text waits for the guardrail. Only a streamed request has this.
          type: string
          enum: [sync, async]

    PerformanceConfig:
      type: object
      properties:
        latency: {type: string, enum: [standard, optimized]}

    ServiceTier:
      type: object
      required: [type]
      properties:
        type: {type: string, enum: [default, flex, priority, reserved]}

    OutputConfig:
      type: object
      properties:
        effort: {type: string, enum: [low, medium, high, xhigh, max]}
        textFormat: {$ref: "#/components/schemas/TextFormat"}

    TextFormat:
      type: object
      required: [type, structure]
      properties:
        type: {const: json_schema}
        structure: {$ref: "#/components/schemas/FormatStructure"}

    FormatStructure:
      type: object
      required: [jsonSchema]
      properties:
        jsonSchema: {$ref: "#/components/schemas/JsonSchemaFormat"}

    JsonSchemaFormat:
      type: object
      required: [schema]
      properties:
        name: {type: string}
        description: {type: string}
        schema:
          description: The JSON Schema, written out as a string.
          type: string

    # Vendor-specific settings

    ClaudeFields:
      type: object
      properties:
        anthropic_beta:
          type: array
          items: {type: string}
        thinking: {$ref: "#/components/schemas/ClaudeThinking"}
        tool_choice: {$ref: "#/components/schemas/ClaudeNoTools"}
        top_k: {type: integer}

    ClaudeThinking:
      type: object
      required: [type]
      properties:
        type: {type: string, enum: [adaptive, enabled, disabled, between_tools]}
        budget_tokens: {type: integer}
        display: {type: string, enum: [summarized, omitted]}
        block_binding:
          description: What to do with thinking whose history has since been edited (beta).
          type: object

    ClaudeNoTools:
      type: object
      required: [type]
      properties:
        type: {const: none}

    NovaFields:
      type: object
      properties:
        inferenceConfig: {$ref: "#/components/schemas/NovaSampling"}
        reasoningConfig: {$ref: "#/components/schemas/NovaReasoning"}

    NovaSampling:
      type: object
      properties:
        topK: {type: integer}

    NovaReasoning:
      type: object
      required: [type]
      properties:
        type: {type: string, enum: [enabled, disabled]}
        maxReasoningEffort: {type: string, enum: [low, medium, high]}

    EffortFields:
      description: The fields in which other vendors' models take a reasoning effort.
      type: object
      properties:
        reasoning: {$ref: "#/components/schemas/ReasoningEffort"}
        reasoning_config: {type: string}
        reasoning_effort: {type: string}

    ReasoningEffort:
      type: object
      properties:
        effort: {type: string}

    # Tools

    ToolConfig:
      type: object
      required: [tools]
      properties:
        tools:
          type: array
          items: {$ref: "#/components/schemas/Tool"}
        toolChoice: {$ref: "#/components/schemas/ToolChoice"}

    Tool:
      description: A function, a tool that Bedrock runs such as `nova_grounding`, or a cache point.
      type: object
      properties:
        toolSpec: {$ref: "#/components/schemas/ToolSpec"}
        systemTool: {$ref: "#/components/schemas/ToolName"}
        cachePoint: {$ref: "#/components/schemas/CachePoint"}

    ToolSpec:
      type: object
      required: [name, inputSchema]
      properties:
        name: {type: string}
        description: {type: string}
        inputSchema: {$ref: "#/components/schemas/InputSchema"}
        strict: {type: boolean}

    InputSchema:
      type: object
      required: [json]
      properties:
        json: {type: object}

    ToolChoice:
      type: object
      properties:
        auto: {type: object}
        any: {type: object}
        tool: {$ref: "#/components/schemas/ToolName"}

    ToolName:
      type: object
      required: [name]
      properties:
        name: {type: string}

    # Messages, in both directions

    Message:
      type: object
      properties:
        role: {type: [string, "null"], enum: [user, assistant, system, null]}
        content:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/ContentBlock"}

    ContentBlock:
      description: A piece of a message, of the system text or of a tool's result.
      type: object
      properties:
        text: {type: [string, "null"]}
        image:
          anyOf: [{$ref: "#/components/schemas/Media"}, {type: "null"}]
        video:
          anyOf: [{$ref: "#/components/schemas/Media"}, {type: "null"}]
        audio:
          anyOf: [{$ref: "#/components/schemas/Media"}, {type: "null"}]
        document:
          anyOf: [{$ref: "#/components/schemas/Media"}, {type: "null"}]
        toolUse:
          anyOf: [{$ref: "#/components/schemas/ToolUse"}, {type: "null"}]
        toolResult:
          anyOf: [{$ref: "#/components/schemas/ToolResult"}, {type: "null"}]
        reasoningContent:
          anyOf: [{$ref: "#/components/schemas/ReasoningContent"}, {type: "null"}]
        citationsContent:
          anyOf: [{$ref: "#/components/schemas/CitationsContent"}, {type: "null"}]
        cachePoint:
          anyOf: [{$ref: "#/components/schemas/CachePoint"}, {type: "null"}]

    TextBlock:
      type: object
      properties:
        text: {type: [string, "null"]}

    CachePoint:
      description: All that comes before this is to be cached.
      type: object
      required: [type]
      properties:
        type: {const: default}
        ttl: {type: string, enum: [5m, 1h]}

    Media:
      description: An image, a video, a sound or a document. Names and citations are a document's.
      type: object
      properties:
        citations: {$ref: "#/components/schemas/CitationsConfig"}
        format: {type: [string, "null"]}
        name: {type: [string, "null"]}
        source:
          anyOf: [{$ref: "#/components/schemas/Source"}, {type: "null"}]

    CitationsConfig:
      type: object
      properties:
        enabled: {type: boolean}

    Source:
      type: object
      properties:
        text: {type: [string, "null"]}
        bytes: {type: [string, "null"]}
        s3Location:
          anyOf: [{$ref: "#/components/schemas/S3Location"}, {type: "null"}]

    S3Location:
      type: object
      required: [uri]
      properties:
        uri: {type: string}

    ToolUse:
      type: object
      properties:
        toolUseId: {type: [string, "null"]}
        name: {type: [string, "null"]}
        input: {}
        type: {type: [string, "null"], enum: [tool_use, server_tool_use, null]}

    ToolResult:
      type: object
      properties:
        toolUseId: {type: [string, "null"]}
        content:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/ContentBlock"}
        status: {type: [string, "null"], enum: [success, error, null]}

    ReasoningContent:
      type: object
      properties:
        reasoningText:
          anyOf: [{$ref: "#/components/schemas/ReasoningText"}, {type: "null"}]
        redactedContent: {type: [string, "null"]}

    ReasoningText:
      type: object
      properties:
        text: {type: [string, "null"]}
        signature: {type: [string, "null"]}

    CitationsContent:
      description: Text with its sources, or only the sources of the text before it.
      type: object
      properties:
        content:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/TextBlock"}
        citations:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/Citation"}

    Citation:
      type: object
      properties:
        title: {type: [string, "null"]}
        source: {type: [string, "null"]}
        location:
          anyOf: [{$ref: "#/components/schemas/CitationLocation"}, {type: "null"}]

    CitationLocation:
      type: object
      properties:
        web:
          anyOf: [{$ref: "#/components/schemas/WebLocation"}, {type: "null"}]

    WebLocation:
      type: object
      properties:
        url: {type: [string, "null"]}

    # The reply

    ConverseResponse:
      type: object
      properties:
        output:
          anyOf: [{$ref: "#/components/schemas/Output"}, {type: "null"}]
        stopReason: {$ref: "#/components/schemas/StopReason"}
        usage:
          anyOf: [{$ref: "#/components/schemas/Usage"}, {type: "null"}]
        serviceTier:
          anyOf: [{$ref: "#/components/schemas/ServedTier"}, {type: "null"}]

    Output:
      type: object
      properties:
        message:
          anyOf: [{$ref: "#/components/schemas/Message"}, {type: "null"}]

    StopReason:
      type: [string, "null"]
      enum:
        - end_turn
        - tool_use
        - max_tokens
        - stop_sequence
        - guardrail_intervened
        - content_filtered
        - malformed_model_output
        - malformed_tool_use
        - model_context_window_exceeded
        - null

    Usage:
      description: Tokens read from the cache or written to it are not among `inputTokens`.
      type: object
      properties:
        inputTokens: {type: [integer, "null"]}
        outputTokens: {type: [integer, "null"]}
        cacheReadInputTokens: {type: [integer, "null"]}
        cacheWriteInputTokens: {type: [integer, "null"]}
        cacheDetails:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/CacheWrite"}

    CacheWrite:
      type: object
      properties:
        ttl: {type: [string, "null"]}
        inputTokens: {type: [integer, "null"]}

    ServedTier:
      type: object
      properties:
        type: {type: [string, "null"]}

    # Stream events

    MessageStart:
      type: object
      properties:
        role: {type: [string, "null"]}

    ContentBlockStart:
      description: Opens a block. Text and reasoning begin without one.
      type: object
      properties:
        contentBlockIndex: {type: [integer, "null"]}
        start:
          anyOf: [{$ref: "#/components/schemas/ContentBlock"}, {type: "null"}]

    ContentBlockDelta:
      type: object
      required: [delta]
      properties:
        contentBlockIndex: {type: [integer, "null"]}
        delta: {$ref: "#/components/schemas/Delta"}

    Delta:
      type: object
      properties:
        text: {type: [string, "null"]}
        toolUse:
          anyOf: [{$ref: "#/components/schemas/ToolUseDelta"}, {type: "null"}]
        reasoningContent:
          anyOf: [{$ref: "#/components/schemas/ReasoningDelta"}, {type: "null"}]
        citation:
          anyOf: [{$ref: "#/components/schemas/Citation"}, {type: "null"}]
        toolResult:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/ContentBlock"}
        image:
          anyOf: [{$ref: "#/components/schemas/Media"}, {type: "null"}]

    ToolUseDelta:
      type: object
      properties:
        input: {type: [string, "null"]}

    ReasoningDelta:
      type: object
      properties:
        text: {type: [string, "null"]}
        signature: {type: [string, "null"]}
        redactedContent: {type: [string, "null"]}

    ContentBlockStop:
      type: object
      properties:
        contentBlockIndex: {type: [integer, "null"]}

    MessageStop:
      type: object
      properties:
        stopReason: {$ref: "#/components/schemas/StopReason"}

    Metadata:
      type: object
      properties:
        usage:
          anyOf: [{$ref: "#/components/schemas/Usage"}, {type: "null"}]
        serviceTier:
          anyOf: [{$ref: "#/components/schemas/ServedTier"}, {type: "null"}]

    # Other operations

    CountTokens:
      type: object
      required: [input]
      properties:
        input: {$ref: "#/components/schemas/CountedInput"}

    CountedInput:
      type: object
      required: [converse]
      properties:
        converse: {$ref: "#/components/schemas/CountedRequest"}

    CountedRequest:
      description: The part of a request that counts as input.
      type: object
      properties:
        system: {type: array, items: {$ref: "#/components/schemas/ContentBlock"}}
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
        toolConfig: {$ref: "#/components/schemas/ToolConfig"}
        additionalModelRequestFields: {type: object}

    TokenCount:
      type: object
      required: [inputTokens]
      properties:
        inputTokens: {type: integer}
