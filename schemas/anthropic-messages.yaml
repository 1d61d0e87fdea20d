openapi: 3.1.0
info:
  title: The Messages protocol
  version: "1"
  description: >-
    What toolwire sends to, and reads from, Anthropic's Messages API and the servers that imitate
    it. Reply fields are required only where decoding needs them.

paths:
  /messages:
    post:
      operationId: createMessage
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CreateMessage"}
      responses:
        "200":
          description: One JSON body, or a stream of events.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Message"}
            text/event-stream:
              schema: {$ref: "#/components/schemas/StreamEvent"}
  /messages/count_tokens:
    post:
      operationId: countTokens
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

    MessagesOptions:
      description: >-
        Settings that only this protocol has. Pass them as `Request.options`. For one in beta,
        name the beta in an `anthropic-beta` header.
      type: object
      properties:
        cache_control: {$ref: "#/components/schemas/CacheControl"}
        container:
          description: The id of a code-execution container to reuse, or an object with `skills`.
          anyOf: [{type: string}, {type: object}]
        context_management:
          description: Edits that the server makes to a long history, such as compaction (beta).
          type: object
        inference_geo:
          description: Where in the world the model may run.
          type: string
        mcp_servers:
          description: Remote MCP servers for the provider to call (beta).
          type: array
          items: {type: object}
        metadata:
          description: Has `user_id`, a stable, anonymous id for the end user.
          type: object
          additionalProperties: {type: string}
        output_config: {$ref: "#/components/schemas/OutputConfig"}
        service_tier: {type: string, enum: [auto, standard_only]}
        speed: {type: string, enum: [standard, fast]}
        thinking: {$ref: "#/components/schemas/ThinkingOptions"}

    CreateMessage:
      allOf:
        - type: object
          required: [max_tokens, messages]
          properties:
            model:
              description: Required, except on Vertex, which takes it in the path.
              type: string
            anthropic_version:
              description: Only on Vertex.
              type: string
            max_tokens: {type: integer}
            system:
              type: array
              items: {$ref: "#/components/schemas/TextBlock"}
            messages:
              type: array
              items: {$ref: "#/components/schemas/InputMessage"}
            tools:
              type: array
              items: {$ref: "#/components/schemas/Tool"}
            tool_choice: {$ref: "#/components/schemas/ToolChoice"}
            temperature: {type: number}
            top_p: {type: number}
            top_k: {type: integer}
            stop_sequences: {type: array, items: {type: string}}
            stream: {type: boolean}
        - $ref: "#/components/schemas/MessagesOptions"

    CacheControl:
      description: Caches the prompt up to this block or, if set in the options, the last block.
      type: object
      required: [type]
      properties:
        type: {const: ephemeral}
        ttl: {type: string}

    ThinkingOptions:
      description: With a `type`, this replaces the thinking that `reasoning_effort` implies.
      type: object
      properties:
        type: {type: string, enum: [adaptive, enabled, disabled, between_tools]}
        budget_tokens:
          description: For `enabled`. At least 1024, and below `max_tokens`.
          type: integer
        display:
          description: Whether the thinking is shown. Recent models omit it unless asked.
          type: string
          enum: [summarized, omitted]
        block_binding:
          description: What to do with thinking whose history has since been edited (beta).
          type: object

    OutputConfig:
      type: object
      properties:
        effort: {type: string, enum: [low, medium, high, xhigh, max]}
        format: {$ref: "#/components/schemas/JsonSchemaFormat"}

    JsonSchemaFormat:
      type: object
      required: [type, schema]
      properties:
        type: {const: json_schema}
        schema: {type: object}

    # Tools

    Tool:
      oneOf:
        - $ref: "#/components/schemas/FunctionTool"
        - $ref: "#/components/schemas/WebSearchTool"

    FunctionTool:
      type: object
      required: [name, input_schema]
      properties:
        name: {type: string}
        description: {type: string}
        input_schema: {type: object}
        strict:
          description: If omitted, the tool is not strict.
          type: boolean
        defer_loading:
          description: The model sees the tool only once a tool search has loaded it.
          type: boolean
        cache_control: {$ref: "#/components/schemas/CacheControl"}

    WebSearchTool:
      type: object
      required: [type, name]
      properties:
        type: {const: web_search_20250305}
        name: {const: web_search}
        allowed_domains: {type: array, items: {type: string}}
        blocked_domains: {type: array, items: {type: string}}
        max_uses: {type: integer}
        user_location: {type: object}

    ToolChoice:
      type: object
      required: [type]
      properties:
        type: {type: string, enum: [auto, any, tool, none]}
        name: {type: string}
        disable_parallel_tool_use: {type: boolean}

    # Blocks that we send

    InputMessage:
      type: object
      required: [role, content]
      properties:
        role: {type: string, enum: [user, assistant, system]}
        content:
          type: array
          items: {$ref: "#/components/schemas/InputBlock"}

    InputBlock:
      oneOf:
        - $ref: "#/components/schemas/TextBlock"
        - $ref: "#/components/schemas/MediaBlock"
        - $ref: "#/components/schemas/ThinkingBlock"
        - $ref: "#/components/schemas/RedactedThinkingBlock"
        - $ref: "#/components/schemas/ToolUseBlock"
        - $ref: "#/components/schemas/ToolResultBlock"

    MediaBlock:
      type: object
      required: [type, source]
      properties:
        type: {type: string, enum: [image, document]}
        source: {$ref: "#/components/schemas/Source"}
        title: {type: string}
        citations: {type: object}
        cache_control: {$ref: "#/components/schemas/CacheControl"}

    Source:
      description: Its `type` says which of the other fields it has.
      type: object
      required: [type]
      properties:
        type: {type: string, enum: [base64, text, url, file]}
        media_type: {type: string}
        data: {type: string}
        url: {type: string}
        file_id: {type: string}

    ToolResultBlock:
      type: object
      required: [type, tool_use_id]
      properties:
        type: {const: tool_result}
        tool_use_id: {type: string}
        content:
          anyOf:
            - type: string
            - type: array
              items:
                oneOf:
                  - $ref: "#/components/schemas/TextBlock"
                  - $ref: "#/components/schemas/MediaBlock"
        is_error: {type: boolean}
        toolset_name: {type: string}
        cache_control: {$ref: "#/components/schemas/CacheControl"}

    # Blocks that we read, and send back

    OutputBlock:
      description: Hosted tools' blocks are left unknown, so that they go back untouched.
      oneOf:
        - $ref: "#/components/schemas/TextBlock"
        - $ref: "#/components/schemas/ThinkingBlock"
        - $ref: "#/components/schemas/RedactedThinkingBlock"
        - $ref: "#/components/schemas/ToolUseBlock"

    TextBlock:
      type: object
      required: [type]
      properties:
        type: {const: text}
        text: {type: [string, "null"]}
        citations:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/Citation"}
        cache_control:
          anyOf: [{$ref: "#/components/schemas/CacheControl"}, {type: "null"}]

    Citation:
      description: A place in a web page, a search result or a document.
      type: object
      properties:
        type: {type: string}
        cited_text: {type: [string, "null"]}
        url: {type: [string, "null"]}
        source: {type: [string, "null"]}
        title: {type: [string, "null"]}
        document_title: {type: [string, "null"]}
        file_id:
          description: Only in replies. A request that repeats it is refused.
          type: [string, "null"]

    ThinkingBlock:
      type: object
      required: [type]
      properties:
        type: {const: thinking}
        thinking: {type: [string, "null"]}
        signature: {type: [string, "null"]}

    RedactedThinkingBlock:
      type: object
      required: [type]
      properties:
        type: {const: redacted_thinking}
        data: {type: [string, "null"]}

    ToolUseBlock:
      type: object
      required: [type]
      properties:
        type: {const: tool_use}
        id: {type: [string, "null"]}
        name: {type: [string, "null"]}
        input:
          description: An object; some servers give its JSON text, and llama.cpp streams none.
        caller:
          description: Who made the call, either the model or code that it ran.
          type: [object, "null"]

    # The reply

    Message:
      description: The reply. Streamed, it comes in two parts, one before the blocks and one after.
      type: object
      properties:
        id: {type: [string, "null"]}
        type: {type: [string, "null"]}
        role: {type: [string, "null"]}
        model: {type: [string, "null"]}
        content:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/OutputBlock"}
        stop_reason:
          type: [string, "null"]
          enum:
            - end_turn
            - stop_sequence
            - tool_use
            - max_tokens
            - model_context_window_exceeded
            - refusal
            - pause_turn
            - compaction
            - schema_enforcement_failed
            - null
        stop_sequence: {type: [string, "null"]}
        stop_details:
          anyOf: [{$ref: "#/components/schemas/StopDetails"}, {type: "null"}]
        container:
          description: Where hosted tools ran code. It has an `id`, and `expires_at`.
          type: [object, "null"]
        usage:
          anyOf: [{$ref: "#/components/schemas/Usage"}, {type: "null"}]

    StopDetails:
      type: object
      properties:
        category: {type: [string, "null"]}
        explanation: {type: [string, "null"]}

    Usage:
      description: Cumulative token counts. `input_tokens` excludes cache reads and writes.
      type: object
      properties:
        type:
          description: Set only in `iterations`. The totals exclude `compaction` iterations.
          type: [string, "null"]
        input_tokens: {type: [integer, "null"]}
        cache_read_input_tokens: {type: [integer, "null"]}
        cache_creation_input_tokens: {type: [integer, "null"]}
        output_tokens: {type: [integer, "null"]}
        output_tokens_details:
          anyOf: [{$ref: "#/components/schemas/TokenDetails"}, {type: "null"}]
        iterations:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/Usage"}
        cost: {description: "Dollars: a number at OpenRouter, an object with `total_cost` at Perplexity."}
        cost_details: {description: OpenRouter's breakdown of what the upstream provider charged.}
        is_byok: {description: "At OpenRouter, the upstream provider bills the caller's own key."}
        cost_in_usd_ticks: {description: "xAI's charge, in ten-billionths of a dollar."}
        cache_creation:
          anyOf: [{$ref: "#/components/schemas/CacheWrites"}, {type: "null"}]
        server_tool_use:
          anyOf: [{$ref: "#/components/schemas/HostedUse"}, {type: "null"}]
        service_tier: {type: [string, "null"]}
        speed: {type: [string, "null"]}

    CacheWrites:
      type: object
      properties:
        ephemeral_1h_input_tokens: {type: [integer, "null"]}

    HostedUse:
      type: object
      properties:
        web_search_requests: {type: [integer, "null"]}

    TokenDetails:
      type: object
      properties:
        thinking_tokens: {type: [integer, "null"]}

    # Stream events

    StreamEvent:
      oneOf:
        - $ref: "#/components/schemas/MessageStartEvent"
        - $ref: "#/components/schemas/BlockStartEvent"
        - $ref: "#/components/schemas/BlockDeltaEvent"
        - $ref: "#/components/schemas/BlockStopEvent"
        - $ref: "#/components/schemas/MessageDeltaEvent"
        - $ref: "#/components/schemas/SignalEvent"

    MessageStartEvent:
      type: object
      required: [type, message]
      properties:
        type: {const: message_start}
        message: {$ref: "#/components/schemas/Message"}

    BlockStartEvent:
      type: object
      required: [type, content_block]
      properties:
        type: {const: content_block_start}
        index: {type: [integer, "null"]}
        content_block: {$ref: "#/components/schemas/OutputBlock"}

    BlockDeltaEvent:
      type: object
      required: [type, delta]
      properties:
        type: {const: content_block_delta}
        index: {type: [integer, "null"]}
        delta: {$ref: "#/components/schemas/Delta"}

    BlockStopEvent:
      type: object
      required: [type]
      properties:
        type: {const: content_block_stop}
        index: {type: [integer, "null"]}
        incomplete:
          description: The block was abandoned, and the next one may have the same index.
          type: [boolean, "null"]

    MessageDeltaEvent:
      type: object
      required: [type]
      properties:
        type: {const: message_delta}
        delta:
          anyOf: [{$ref: "#/components/schemas/Message"}, {type: "null"}]
        usage:
          anyOf: [{$ref: "#/components/schemas/Usage"}, {type: "null"}]

    SignalEvent:
      type: object
      required: [type]
      properties:
        type: {type: string, enum: [ping, message_stop]}

    Delta:
      oneOf:
        - $ref: "#/components/schemas/TextDelta"
        - $ref: "#/components/schemas/ThinkingDelta"
        - $ref: "#/components/schemas/SignatureDelta"
        - $ref: "#/components/schemas/InputJsonDelta"
        - $ref: "#/components/schemas/CitationsDelta"

    TextDelta:
      type: object
      required: [type, text]
      properties:
        type: {const: text_delta}
        text: {type: [string, "null"]}

    ThinkingDelta:
      type: object
      required: [type, thinking]
      properties:
        type: {const: thinking_delta}
        thinking: {type: [string, "null"]}

    SignatureDelta:
      type: object
      required: [type, signature]
      properties:
        type: {const: signature_delta}
        signature: {type: [string, "null"]}

    InputJsonDelta:
      type: object
      required: [type, partial_json]
      properties:
        type: {const: input_json_delta}
        partial_json: {type: [string, "null"]}

    CitationsDelta:
      type: object
      required: [type, citation]
      properties:
        type: {const: citations_delta}
        citation: {$ref: "#/components/schemas/Citation"}

    # Other operations

    CountTokens:
      description: The part of a request that counts as input.
      type: object
      properties:
        model: {type: string}
        anthropic_version: {description: Only on Vertex., type: string}
        system: {type: array, items: {$ref: "#/components/schemas/TextBlock"}}
        messages: {type: array, items: {$ref: "#/components/schemas/InputMessage"}}
        tools: {type: array, items: {$ref: "#/components/schemas/Tool"}}
        tool_choice: {$ref: "#/components/schemas/ToolChoice"}
        thinking: {$ref: "#/components/schemas/ThinkingOptions"}
        output_config: {$ref: "#/components/schemas/OutputConfig"}
        cache_control: {$ref: "#/components/schemas/CacheControl"}
        context_management: {type: object}
        mcp_servers: {type: array, items: {type: object}}
        speed: {type: string, enum: [standard, fast]}

    TokenCount:
      type: object
      required: [input_tokens]
      properties:
        input_tokens: {type: integer}
