openapi: 3.1.0
info:
  title: The Chat Completions protocol
  version: "1"
  description: >-
    What toolwire sends to, and reads from, OpenAI's Chat Completions API and the servers that
    imitate it. Server-specific fields name their server. No reply field is required.

paths:
  /chat/completions:
    post:
      operationId: createChatCompletion
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CreateCompletion"}
      responses:
        "200":
          description: One JSON body, or a stream of chunks that ends with `[DONE]`.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Completion"}
            text/event-stream:
              schema: {$ref: "#/components/schemas/Completion"}

components:
  schemas:
    # The request

    ChatOptions:
      description: Settings that only this protocol has. Pass them as `Request.options`.
      type: object
      properties:
        frequency_penalty: {type: number}
        presence_penalty: {type: number}
        logit_bias:
          description: What to add to the logit of each token id.
          type: object
          additionalProperties: {type: integer}
        logprobs:
          description: Log probabilities are returned in the raw events.
          type: boolean
        top_logprobs: {type: integer}
        metadata:
          type: object
          additionalProperties: {type: string}
        prediction:
          description: Text that much of the answer is expected to repeat.
          type: object
        prompt_cache_options: {$ref: "#/components/schemas/PromptCacheOptions"}
        prompt_cache_retention: {type: string, enum: [in_memory, 24h]}
        safety_identifier:
          description: A stable, anonymous id for the end user.
          type: string
        service_tier: {type: string, enum: [auto, default, flex, scale, priority]}
        verbosity: {type: string, enum: [low, medium, high]}
        web_search_options:
          description: Turns on web search, for the models that have it.
          type: object
        chat_template_kwargs:
          description: Variables for the chat template, on vLLM and llama.cpp.
          type: object
        models:
          description: Models that OpenRouter may fall back on.
          type: array
          items: {type: string}
        provider:
          description: How OpenRouter is to choose a host.
          type: object
        reasoning: {$ref: "#/components/schemas/ReasoningOptions"}
        reasoning_format:
          description: Where Groq and Cerebras put reasoning.
          type: string
          enum: [parsed, raw, hidden]
        thinking: {$ref: "#/components/schemas/ThinkingOptions"}

    CreateCompletion:
      allOf:
        - type: object
          required: [model, messages]
          properties:
            model: {type: string}
            messages:
              type: array
              items: {$ref: "#/components/schemas/Message"}
            tools:
              type: array
              items: {$ref: "#/components/schemas/Tool"}
            tool_choice:
              anyOf:
                - {type: string, enum: [auto, none, required, any]}
                - $ref: "#/components/schemas/Tool"
            parallel_tool_calls: {type: boolean}
            response_format: {$ref: "#/components/schemas/ResponseFormat"}
            max_completion_tokens: {type: integer}
            max_tokens: {type: integer}
            temperature: {type: number}
            top_p: {type: number}
            top_k:
              description: For hosts of open models.
              type: integer
            seed: {type: integer}
            random_seed:
              description: Mistral's name for the seed.
              type: integer
            stop:
              type: array
              items: {type: string}
            reasoning_effort: {$ref: "#/components/schemas/Effort"}
            prompt_cache_key: {type: string}
            store: {type: boolean}
            stream: {type: boolean}
            stream_options: {$ref: "#/components/schemas/StreamOptions"}
        - $ref: "#/components/schemas/ChatOptions"

    Effort:
      type: string
      enum: [none, minimal, low, medium, high, xhigh, max]

    PromptCacheOptions:
      type: object
      properties:
        mode: {type: string, enum: [implicit, explicit]}
        ttl: {type: string}

    ReasoningOptions:
      description: OpenRouter's settings for reasoning.
      type: object
      properties:
        effort: {$ref: "#/components/schemas/Effort"}
        max_tokens: {type: integer}
        enabled: {type: boolean}
        exclude:
          description: Reason, but do not send the reasoning.
          type: boolean

    ThinkingOptions:
      description: The switch for reasoning at DeepSeek and Z.ai.
      type: object
      required: [type]
      properties:
        type: {type: string, enum: [enabled, disabled]}

    StreamOptions:
      type: object
      properties:
        include_usage: {type: boolean}

    ResponseFormat:
      type: object
      required: [type]
      properties:
        type: {type: string, enum: [json_schema, json_object]}
        json_schema: {$ref: "#/components/schemas/JsonSchemaFormat"}

    JsonSchemaFormat:
      type: object
      required: [name, schema]
      properties:
        name: {type: string}
        description: {type: string}
        schema: {type: object}
        strict: {type: boolean}

    # Tools

    Tool:
      description: >-
        A tool, described in the member that its `type` names. As a tool choice, that member
        has only a name. A hosted tool has a type and members of its own.
      type: object
      required: [type]
      properties:
        type: {type: string}
        function: {$ref: "#/components/schemas/FunctionTool"}
        custom: {$ref: "#/components/schemas/CustomTool"}
        cache_control: {$ref: "#/components/schemas/CacheControl"}

    FunctionTool:
      type: object
      required: [name]
      properties:
        name: {type: string}
        description: {type: string}
        parameters: {type: object}
        strict: {type: boolean}

    CustomTool:
      description: A tool whose input is free text.
      type: object
      required: [name]
      properties:
        name: {type: string}
        description: {type: string}
        format: {$ref: "#/components/schemas/GrammarFormat"}

    GrammarFormat:
      type: object
      required: [type, grammar]
      properties:
        type: {const: grammar}
        grammar: {$ref: "#/components/schemas/Grammar"}

    Grammar:
      type: object
      required: [syntax, definition]
      properties:
        syntax: {type: string, enum: [lark, regex]}
        definition: {type: string}

    # Messages, in both directions

    Message:
      description: A turn in any role, or a streamed piece of the assistant's.
      type: object
      properties:
        role: {type: [string, "null"], enum: [system, user, assistant, tool, null]}
        content: {$ref: "#/components/schemas/Content"}
        refusal: {type: [string, "null"]}
        tool_calls:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/ToolCall"}
        tool_call_id: {type: [string, "null"]}
        function_call:
          description: The single call of the protocol's first version.
          anyOf: [{$ref: "#/components/schemas/Invocation"}, {type: "null"}]
        annotations:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/Annotation"}
        audio:
          anyOf: [{$ref: "#/components/schemas/Audio"}, {type: "null"}]
        reasoning_content:
          description: Reasoning, at DeepSeek, xAI, llama.cpp and others.
          type: [string, "null"]
        reasoning:
          description: Reasoning, at Groq, Cerebras, Ollama, OpenRouter and others.
          type: [string, "null"]
        reasoning_text:
          description: Reasoning, at GitHub Copilot.
          type: [string, "null"]
        reasoning_opaque:
          description: GitHub Copilot's signature for the reasoning.
          type: [string, "null"]
        reasoning_details:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/ReasoningDetail"}
        extra_content: {$ref: "#/components/schemas/ExtraContent"}
        images:
          description: Pictures that the model made, at OpenRouter.
          type: [array, "null"]
          items: {$ref: "#/components/schemas/Part"}
        executed_tools:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/ExecutedTool"}

    Content:
      anyOf:
        - type: string
        - type: array
          items: {$ref: "#/components/schemas/Part"}
        - type: "null"

    Part:
      description: A piece of content, held in the member that its `type` names.
      type: object
      properties:
        type:
          type: [string, "null"]
          enum: [text, image_url, input_audio, video_url, file, document_url, thinking, null]
        text: {type: [string, "null"]}
        image_url:
          anyOf: [{$ref: "#/components/schemas/MediaUrl"}, {type: string}, {type: "null"}]
        input_audio: {$ref: "#/components/schemas/Audio"}
        video_url: {$ref: "#/components/schemas/MediaUrl"}
        file: {$ref: "#/components/schemas/File"}
        document_url:
          description: A document, at Mistral.
          type: string
        file_id:
          description: An uploaded file, at Mistral.
          type: string
        thinking:
          description: Reasoning, at Mistral.
          $ref: "#/components/schemas/Content"
        signature: {type: [string, "null"]}
        cache_control: {$ref: "#/components/schemas/CacheControl"}
        prompt_cache_breakpoint: {$ref: "#/components/schemas/CacheBreakpoint"}

    MediaUrl:
      type: object
      properties:
        url: {type: [string, "null"]}
        detail: {type: [string, "null"], enum: [auto, low, high, null]}

    Audio:
      type: object
      properties:
        id: {type: [string, "null"]}
        data: {type: [string, "null"]}
        format: {type: [string, "null"]}
        transcript: {type: [string, "null"]}

    File:
      type: object
      properties:
        filename: {type: string}
        file_data: {type: string}
        file_id: {type: string}

    CacheControl:
      description: A cache hint, at OpenRouter.
      type: object
      required: [type]
      properties:
        type: {const: ephemeral}
        ttl: {type: string}

    CacheBreakpoint:
      type: object
      required: [mode]
      properties:
        mode: {const: explicit}

    ToolCall:
      description: A call, or a streamed piece of one.
      type: object
      properties:
        index: {type: [integer, "null"]}
        id: {type: [string, "null"]}
        type: {type: [string, "null"], enum: [function, custom, null]}
        function:
          anyOf: [{$ref: "#/components/schemas/Invocation"}, {type: "null"}]
        custom:
          anyOf: [{$ref: "#/components/schemas/Invocation"}, {type: "null"}]
        extra_content: {$ref: "#/components/schemas/ExtraContent"}

    Invocation:
      description: A function has `arguments`, and a custom tool has `input`.
      type: object
      properties:
        name: {type: [string, "null"]}
        arguments:
          description: JSON as text. A few servers send the object itself, or [] for no arguments.
          anyOf: [{type: string}, {type: object}, {type: array}, {type: "null"}]
        input: {type: [string, "null"]}

    ExtraContent:
      description: Where Gemini puts its signatures. It goes back as it came.
      type: [object, "null"]

    ReasoningDetail:
      description: A block of reasoning at OpenRouter, or a streamed piece of one.
      type: object
      properties:
        type:
          type: [string, "null"]
          enum: [reasoning.text, reasoning.summary, reasoning.encrypted, null]
        text: {type: [string, "null"]}
        summary: {type: [string, "null"]}
        signature: {type: [string, "null"]}
        id: {type: [string, "null"]}
        index: {type: [integer, "null"]}

    ExecutedTool:
      description: A tool that Groq ran. A stream has it twice, the second time with its output.
      type: object
      properties:
        index: {type: [integer, "null"]}

    Annotation:
      type: object
      properties:
        type: {type: [string, "null"]}
        url_citation:
          anyOf: [{$ref: "#/components/schemas/Source"}, {type: "null"}]
        file:
          anyOf: [{$ref: "#/components/schemas/Source"}, {type: "null"}]

    Source:
      description: A page has a URL and a title, and a file has a name.
      type: object
      properties:
        url: {type: [string, "null"]}
        title: {type: [string, "null"]}
        name: {type: [string, "null"]}

    # The reply

    Completion:
      description: A whole reply, or one chunk of a stream.
      type: object
      properties:
        id: {type: [string, "null"]}
        model: {type: [string, "null"]}
        choices:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/Choice"}
        usage:
          description: Null in a chunk means that a later chunk will have it.
          anyOf: [{$ref: "#/components/schemas/Usage"}, {type: "null"}]
        citations:
          description: The sources of the whole answer, at Perplexity and xAI.
          type: [array, "null"]
          items:
            anyOf: [{type: string}, {$ref: "#/components/schemas/Source"}]
        search_results:
          description: The same sources with their titles, at Perplexity.
          type: [array, "null"]
          items: {$ref: "#/components/schemas/Source"}
        x_groq:
          anyOf: [{$ref: "#/components/schemas/GroqReport"}, {type: "null"}]
        service_tier: {type: [string, "null"]}

    Choice:
      type: object
      properties:
        index: {type: [integer, "null"]}
        delta:
          anyOf: [{$ref: "#/components/schemas/Message"}, {type: "null"}]
        message:
          anyOf: [{$ref: "#/components/schemas/Message"}, {type: "null"}]
        finish_reason:
          type: [string, "null"]
          enum: [stop, tool_calls, length, content_filter, function_call, error, null]
        error:
          description: A failure of the host behind OpenRouter.
          anyOf: [{type: object}, {type: string}, {type: "null"}]
        usage:
          description: Moonshot streams usage here, inside the choice.
          anyOf: [{$ref: "#/components/schemas/Usage"}, {type: "null"}]

    GroqReport:
      type: object
      properties:
        usage:
          anyOf: [{$ref: "#/components/schemas/Usage"}, {type: "null"}]
        error:
          description: Why the stream stopped early.
          anyOf: [{type: object}, {type: string}, {type: "null"}]

    Usage:
      description: OpenAI's token counts, plus other servers' names for the detailed counts.
      type: object
      properties:
        prompt_tokens: {type: [integer, "null"]}
        completion_tokens: {type: [integer, "null"]}
        total_tokens: {type: [integer, "null"]}
        prompt_tokens_details:
          anyOf: [{$ref: "#/components/schemas/TokenDetails"}, {type: "null"}]
        completion_tokens_details:
          anyOf: [{$ref: "#/components/schemas/TokenDetails"}, {type: "null"}]
        cached_tokens: {type: [integer, "null"]}
        num_cached_tokens: {type: [integer, "null"]}
        prompt_cache_hit_tokens: {type: [integer, "null"]}
        cache_read_input_tokens: {type: [integer, "null"]}
        cache_creation_input_tokens: {type: [integer, "null"]}
        reasoning_tokens: {type: [integer, "null"]}
        cost: {description: "Dollars: a number at OpenRouter, an object with `total_cost` at Perplexity."}
        cost_details: {description: OpenRouter's breakdown of what the upstream provider charged.}
        is_byok: {description: "At OpenRouter, the upstream provider bills the caller's own key."}
        cost_in_usd_ticks: {description: "xAI's charge, in ten-billionths of a dollar."}

    TokenDetails:
      type: object
      properties:
        cached_tokens: {type: [integer, "null"]}
        cache_write_tokens: {type: [integer, "null"]}
        audio_tokens: {type: [integer, "null"]}
        reasoning_tokens: {type: [integer, "null"]}
