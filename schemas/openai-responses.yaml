openapi: 3.1.0
info:
  title: The Responses protocol
  version: "1"
  description: >-
    What toolwire sends to, and reads from, OpenAI's Responses API and the servers that imitate it.
    Reply fields are required only where decoding needs them.

paths:
  /responses:
    post:
      operationId: createResponse
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CreateResponse"}
      responses:
        "200": {$ref: "#/components/responses/Reply"}
  /responses/{response_id}:
    get:
      operationId: getResponse
      parameters:
        - {name: response_id, in: path, required: true, schema: {type: string}}
        - {name: stream, in: query, schema: {type: boolean}}
        - {name: starting_after, in: query, schema: {type: integer}}
      responses:
        "200":
          description: The current state of the response.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Response"}
  /responses/{response_id}/cancel:
    post:
      operationId: cancelResponse
      parameters:
        - {name: response_id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The response as it stood when it was stopped.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Response"}
  /responses/input_tokens:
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
  /responses/compact:
    post:
      operationId: compact
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Compact"}
      responses:
        "200":
          description: The items that replace the input.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Compacted"}

components:
  responses:
    Reply:
      description: One JSON body, or a stream of events.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Response"}
        text/event-stream:
          schema: {$ref: "#/components/schemas/StreamEvent"}

  schemas:
    # The request

    ResponsesOptions:
      description: Settings that only this protocol has. Pass them as `Request.options`.
      type: object
      properties:
        background:
          description: Keep working if the connection drops. A dropped stream is then resumed.
          type: boolean
        context_management:
          type: array
          items: {type: object}
        conversation:
          description: The id of a conversation that the provider keeps.
          type: string
        include:
          description: Further data to return, such as `reasoning.encrypted_content`.
          type: array
          items:
            type: string
            enum:
              - code_interpreter_call.outputs
              - file_search_call.results
              - message.output_text.logprobs
              - reasoning.encrypted_content
              - web_search_call.action.sources
              - web_search_call.results
        max_tool_calls:
          description: A cap on calls to hosted tools.
          type: integer
        metadata:
          type: object
          additionalProperties: {type: string}
        prompt_cache_options: {$ref: "#/components/schemas/PromptCacheOptions"}
        prompt_cache_retention: {type: string, enum: [in_memory, 24h]}
        reasoning: {$ref: "#/components/schemas/ReasoningOptions"}
        safety_identifier:
          description: A stable, anonymous id for the end user.
          type: string
        service_tier: {type: string, enum: [auto, default, flex, scale, priority]}
        text: {$ref: "#/components/schemas/TextOptions"}
        top_logprobs: {type: integer}
        truncation: {type: string, enum: [auto, disabled]}

    CreateResponse:
      allOf:
        - type: object
          required: [model, input]
          properties:
            model: {type: string}
            instructions: {type: string}
            input:
              type: array
              items: {$ref: "#/components/schemas/InputItem"}
            tools:
              type: array
              items: {$ref: "#/components/schemas/Tool"}
            tool_choice:
              anyOf:
                - {type: string, enum: [auto, none, required]}
                - $ref: "#/components/schemas/ToolChoice"
            parallel_tool_calls: {type: boolean}
            max_output_tokens: {type: integer}
            temperature: {type: number}
            top_p: {type: number}
            prompt_cache_key: {type: string}
            previous_response_id: {type: string}
            store: {type: boolean}
            stream: {type: boolean}
        - $ref: "#/components/schemas/ResponsesOptions"

    PromptCacheOptions:
      type: object
      properties:
        mode: {type: string, enum: [implicit, explicit]}
        ttl: {type: string}

    ReasoningOptions:
      type: object
      properties:
        effort: {type: string, enum: [none, minimal, low, medium, high, xhigh, max]}
        summary: {type: string, enum: [auto, concise, detailed]}

    TextOptions:
      type: object
      properties:
        format: {$ref: "#/components/schemas/JsonSchemaFormat"}
        verbosity: {type: string, enum: [low, medium, high]}

    JsonSchemaFormat:
      type: object
      required: [type, name, schema]
      properties:
        type: {const: json_schema}
        name: {type: string}
        description: {type: string}
        schema: {type: object}
        strict: {type: boolean}

    # Tools

    Tool:
      oneOf:
        - $ref: "#/components/schemas/FunctionTool"
        - $ref: "#/components/schemas/CustomTool"
        - $ref: "#/components/schemas/NamespaceTool"
        - $ref: "#/components/schemas/WebSearchTool"
        - $ref: "#/components/schemas/FileSearchTool"
        - $ref: "#/components/schemas/CodeInterpreterTool"

    FunctionTool:
      type: object
      required: [type, name, parameters]
      properties:
        type: {const: function}
        name: {type: string}
        description: {type: string}
        parameters: {type: object}
        strict:
          description: If omitted, the server makes the schema strict if it can, unlike `false`.
          type: boolean
        defer_loading:
          description: The model sees the tool only once a tool search has loaded it.
          type: boolean

    CustomTool:
      description: A tool whose input is free text.
      type: object
      required: [type, name]
      properties:
        type: {const: custom}
        name: {type: string}
        description: {type: string}
        format: {$ref: "#/components/schemas/Grammar"}
        defer_loading:
          description: The model sees the tool only once a tool search has loaded it.
          type: boolean

    NamespaceTool:
      description: A group of tools. A call to one of them names the group.
      type: object
      required: [type, name, description, tools]
      properties:
        type: {const: namespace}
        name: {type: string}
        description: {type: string}
        tools:
          type: array
          items:
            oneOf:
              - $ref: "#/components/schemas/FunctionTool"
              - $ref: "#/components/schemas/CustomTool"

    Grammar:
      type: object
      required: [type, syntax, definition]
      properties:
        type: {const: grammar}
        syntax: {type: string, enum: [lark, regex]}
        definition: {type: string}

    WebSearchTool:
      type: object
      required: [type]
      properties:
        type: {const: web_search}
        filters: {type: object}
        search_context_size: {type: string, enum: [low, medium, high]}
        user_location: {type: object}

    FileSearchTool:
      type: object
      required: [type, vector_store_ids]
      properties:
        type: {const: file_search}
        vector_store_ids: {type: array, items: {type: string}}
        max_num_results: {type: integer}

    CodeInterpreterTool:
      type: object
      required: [type, container]
      properties:
        type: {const: code_interpreter}
        container:
          anyOf: [{type: string}, {type: object}]

    ToolChoice:
      description: One tool to call. A hosted tool has its own type, and no name.
      type: object
      required: [type]
      properties:
        type: {type: string}
        name: {type: string}

    # Items that we send

    InputItem:
      oneOf:
        - $ref: "#/components/schemas/InputMessage"
        - $ref: "#/components/schemas/OutputMessage"
        - $ref: "#/components/schemas/ReasoningItem"
        - $ref: "#/components/schemas/FunctionCall"
        - $ref: "#/components/schemas/CustomToolCall"
        - $ref: "#/components/schemas/CallOutput"

    InputMessage:
      type: object
      required: [type, role, content]
      properties:
        type: {const: message}
        role: {type: string, enum: [user, assistant, system, developer]}
        content: {$ref: "#/components/schemas/InputContent"}
        phase: {type: string, enum: [commentary, final_answer]}

    CallOutput:
      type: object
      required: [type, call_id, output]
      properties:
        type: {type: string, enum: [function_call_output, custom_tool_call_output]}
        call_id: {type: string}
        output: {$ref: "#/components/schemas/InputContent"}
        caller:
          description: What made the call, copied from it, such as a program that the model wrote.
          type: [object, "null"]

    InputContent:
      anyOf:
        - type: string
        - type: array
          items: {$ref: "#/components/schemas/InputPart"}

    InputPart:
      oneOf:
        - $ref: "#/components/schemas/InputText"
        - $ref: "#/components/schemas/InputImage"
        - $ref: "#/components/schemas/InputFile"

    InputText:
      type: object
      required: [type, text]
      properties:
        type: {const: input_text}
        text: {type: string}
        prompt_cache_breakpoint: {$ref: "#/components/schemas/CacheBreakpoint"}

    InputImage:
      type: object
      required: [type, detail]
      properties:
        type: {const: input_image}
        image_url: {type: string}
        file_id: {type: string}
        detail: {type: string, enum: [auto, low, high, original]}
        prompt_cache_breakpoint: {$ref: "#/components/schemas/CacheBreakpoint"}

    InputFile:
      type: object
      required: [type]
      properties:
        type: {const: input_file}
        filename: {type: string}
        file_data: {type: string}
        file_url: {type: string}
        file_id: {type: string}
        prompt_cache_breakpoint: {$ref: "#/components/schemas/CacheBreakpoint"}

    CacheBreakpoint:
      type: object
      required: [mode]
      properties:
        mode: {const: explicit}

    # Items that we read, and send back

    OutputItem:
      description: Hosted tools' items are left unknown, so that they go back untouched.
      oneOf:
        - $ref: "#/components/schemas/OutputMessage"
        - $ref: "#/components/schemas/ReasoningItem"
        - $ref: "#/components/schemas/FunctionCall"
        - $ref: "#/components/schemas/CustomToolCall"

    OutputMessage:
      type: object
      required: [type]
      properties:
        type: {const: message}
        id: {type: [string, "null"]}
        role: {type: string, enum: [assistant]}
        status: {$ref: "#/components/schemas/ItemStatus"}
        phase: {type: [string, "null"], enum: [commentary, final_answer, null]}
        content:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/OutputPart"}

    OutputPart:
      oneOf:
        - $ref: "#/components/schemas/OutputText"
        - $ref: "#/components/schemas/OutputRefusal"

    OutputText:
      type: object
      required: [type]
      properties:
        type: {const: output_text}
        text: {type: [string, "null"]}
        annotations:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/Annotation"}
        logprobs:
          type: [array, "null"]
          items: {type: object}

    OutputRefusal:
      type: object
      required: [type]
      properties:
        type: {const: refusal}
        refusal: {type: [string, "null"]}

    Annotation:
      description: A citation of a page or of a file.
      type: object
      properties:
        type: {type: string}
        url: {type: [string, "null"]}
        title: {type: [string, "null"]}
        filename: {type: [string, "null"]}

    ReasoningItem:
      type: object
      required: [type]
      properties:
        type: {const: reasoning}
        id: {type: [string, "null"]}
        summary:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/ReasoningText"}
        content:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/ReasoningText"}
        encrypted_content: {type: [string, "null"]}

    ReasoningText:
      type: object
      properties:
        type: {type: string}
        text: {type: [string, "null"]}

    FunctionCall:
      type: object
      required: [type]
      properties:
        type: {const: function_call}
        id: {type: [string, "null"]}
        call_id: {type: [string, "null"]}
        name: {type: [string, "null"]}
        namespace: {type: [string, "null"]}
        arguments: {type: [string, "null"]}
        status: {$ref: "#/components/schemas/ItemStatus"}

    CustomToolCall:
      type: object
      required: [type]
      properties:
        type: {const: custom_tool_call}
        id: {type: [string, "null"]}
        call_id: {type: [string, "null"]}
        name: {type: [string, "null"]}
        namespace: {type: [string, "null"]}
        input: {type: [string, "null"]}
        status: {$ref: "#/components/schemas/ItemStatus"}

    ItemStatus:
      type: [string, "null"]
      enum: [in_progress, completed, incomplete, null]

    # The reply

    Response:
      type: object
      properties:
        id: {type: [string, "null"]}
        model: {type: [string, "null"]}
        status:
          type: [string, "null"]
          enum: [queued, in_progress, completed, incomplete, failed, cancelled, null]
        output:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/OutputItem"}
        incomplete_details:
          anyOf: [{$ref: "#/components/schemas/IncompleteDetails"}, {type: "null"}]
        error: {type: [object, "null"]}
        usage:
          anyOf: [{$ref: "#/components/schemas/Usage"}, {type: "null"}]
        service_tier: {type: [string, "null"]}

    IncompleteDetails:
      type: object
      properties:
        reason: {type: [string, "null"], enum: [max_output_tokens, content_filter, null]}

    Usage:
      type: object
      properties:
        input_tokens: {type: [integer, "null"]}
        output_tokens: {type: [integer, "null"]}
        total_tokens: {type: [integer, "null"]}
        input_tokens_details:
          anyOf: [{$ref: "#/components/schemas/TokenDetails"}, {type: "null"}]
        output_tokens_details:
          anyOf: [{$ref: "#/components/schemas/TokenDetails"}, {type: "null"}]
        cost: {description: "Dollars: a number at OpenRouter, an object with `total_cost` at Perplexity."}
        cost_details: {description: OpenRouter's breakdown of what the upstream provider charged.}
        is_byok: {description: "At OpenRouter, the upstream provider bills the caller's own key."}
        cost_in_usd_ticks: {description: "xAI's charge, in ten-billionths of a dollar."}

    TokenDetails:
      type: object
      properties:
        cached_tokens: {type: [integer, "null"]}
        cache_write_tokens: {type: [integer, "null"]}
        reasoning_tokens: {type: [integer, "null"]}

    # Stream events. Those of one shape share a schema, and differ in `type`.

    StreamEvent:
      oneOf:
        - $ref: "#/components/schemas/ResponseEvent"
        - $ref: "#/components/schemas/ItemEvent"
        - $ref: "#/components/schemas/PartEvent"
        - $ref: "#/components/schemas/DeltaEvent"
        - $ref: "#/components/schemas/DoneEvent"
        - $ref: "#/components/schemas/AnnotationEvent"
        - $ref: "#/components/schemas/ProgressEvent"

    ResponseEvent:
      description: The response as a whole changed state.
      type: object
      required: [type, response]
      properties:
        type:
          type: string
          enum:
            - response.created
            - response.queued
            - response.in_progress
            - response.completed
            - response.incomplete
            - response.failed
        sequence_number: {type: [integer, "null"]}
        response: {$ref: "#/components/schemas/Response"}

    ItemEvent:
      type: object
      required: [type, item]
      properties:
        type: {type: string, enum: [response.output_item.added, response.output_item.done]}
        sequence_number: {type: [integer, "null"]}
        output_index: {type: [integer, "null"]}
        item: {$ref: "#/components/schemas/OutputItem"}

    PartEvent:
      type: object
      required: [type]
      properties:
        type:
          type: string
          enum:
            - response.content_part.added
            - response.content_part.done
            - response.reasoning_summary_part.added
            - response.reasoning_summary_part.done
        sequence_number: {type: [integer, "null"]}
        item_id: {type: [string, "null"]}
        output_index: {type: [integer, "null"]}
        content_index: {type: [integer, "null"]}
        summary_index: {type: [integer, "null"]}
        part: {type: [object, "null"]}

    DeltaEvent:
      description: A delta of text, reasoning, a refusal or a call's arguments.
      type: object
      required: [type, delta]
      properties:
        type:
          type: string
          enum:
            - response.output_text.delta
            - response.refusal.delta
            - response.reasoning_text.delta
            - response.reasoning_summary_text.delta
            - response.function_call_arguments.delta
            - response.custom_tool_call_input.delta
        sequence_number: {type: [integer, "null"]}
        item_id: {type: [string, "null"]}
        output_index: {type: [integer, "null"]}
        content_index: {type: [integer, "null"]}
        summary_index: {type: [integer, "null"]}
        delta: {type: string}
        logprobs:
          type: [array, "null"]
          items: {type: object}
        obfuscation:
          description: Padding that hides the length of the delta.
          type: [string, "null"]

    DoneEvent:
      description: The complete text of the preceding deltas, in the field that its `type` implies.
      type: object
      required: [type]
      properties:
        type:
          type: string
          enum:
            - response.output_text.done
            - response.refusal.done
            - response.reasoning_text.done
            - response.reasoning_summary_text.done
            - response.function_call_arguments.done
            - response.custom_tool_call_input.done
        sequence_number: {type: [integer, "null"]}
        item_id: {type: [string, "null"]}
        output_index: {type: [integer, "null"]}
        content_index: {type: [integer, "null"]}
        text: {type: [string, "null"]}
        refusal: {type: [string, "null"]}
        arguments: {type: [string, "null"]}
        input: {type: [string, "null"]}

    AnnotationEvent:
      type: object
      required: [type]
      properties:
        type: {const: response.output_text.annotation.added}
        sequence_number: {type: [integer, "null"]}
        item_id: {type: [string, "null"]}
        output_index: {type: [integer, "null"]}
        content_index: {type: [integer, "null"]}
        annotation:
          anyOf: [{$ref: "#/components/schemas/Annotation"}, {type: "null"}]

    ProgressEvent:
      description: A hosted tool changed state.
      type: object
      required: [type]
      properties:
        type:
          type: string
          enum:
            - response.web_search_call.in_progress
            - response.web_search_call.searching
            - response.web_search_call.completed
            - response.file_search_call.in_progress
            - response.file_search_call.searching
            - response.file_search_call.completed
            - response.code_interpreter_call.in_progress
            - response.code_interpreter_call.interpreting
            - response.code_interpreter_call.completed
            - response.image_generation_call.in_progress
            - response.image_generation_call.generating
            - response.image_generation_call.completed
            - response.mcp_call.in_progress
            - response.mcp_call.completed
            - response.mcp_call.failed
        sequence_number: {type: [integer, "null"]}
        item_id: {type: [string, "null"]}
        output_index: {type: [integer, "null"]}

    # Other operations

    CountTokens:
      description: The part of a request that counts as input.
      type: object
      properties:
        model: {type: string}
        instructions: {type: string}
        input: {type: array, items: {$ref: "#/components/schemas/InputItem"}}
        tools: {type: array, items: {$ref: "#/components/schemas/Tool"}}
        tool_choice: {anyOf: [{type: string, enum: [auto, none, required]}, {$ref: "#/components/schemas/ToolChoice"}]}
        parallel_tool_calls: {type: boolean}
        text: {$ref: "#/components/schemas/TextOptions"}
        reasoning: {$ref: "#/components/schemas/ReasoningOptions"}
        conversation: {type: string}
        previous_response_id: {type: string}
        truncation: {type: string, enum: [auto, disabled]}

    TokenCount:
      type: object
      required: [input_tokens]
      properties:
        input_tokens: {type: integer}

    Compact:
      description: The part of a request that a compaction takes.
      type: object
      properties:
        model: {type: string}
        instructions: {type: string}
        input: {type: array, items: {$ref: "#/components/schemas/InputItem"}}
        tools: {type: array, items: {$ref: "#/components/schemas/Tool"}}
        reasoning: {$ref: "#/components/schemas/ReasoningOptions"}
        previous_response_id: {type: string}
        prompt_cache_key: {type: string}
        prompt_cache_options: {$ref: "#/components/schemas/PromptCacheOptions"}
        prompt_cache_retention: {type: string}
        safety_identifier: {type: string}
        service_tier: {type: string}

    Compacted:
      type: object
      required: [output]
      properties:
        output: {type: array, items: {type: object}}
