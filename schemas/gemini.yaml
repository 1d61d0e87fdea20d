openapi: 3.1.0
info:
  title: The Gemini protocol
  version: "1"
  description: >-
    What toolwire sends to, and reads from, the Gemini API and Gemini models on Vertex AI.
    Reply fields are required only where decoding needs them.

paths:
  /models/{model}:generateContent:
    post:
      operationId: generateContent
      parameters:
        - {name: model, in: path, required: true, schema: {type: string}}
      requestBody: {$ref: "#/components/requestBodies/Ask"}
      responses:
        "200":
          description: The whole reply.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/GenerateContentResponse"}
  /models/{model}:streamGenerateContent:
    post:
      operationId: streamGenerateContent
      parameters:
        - {name: model, in: path, required: true, schema: {type: string}}
        - {name: alt, in: query, schema: {type: string, enum: [sse]}}
      requestBody: {$ref: "#/components/requestBodies/Ask"}
      responses:
        "200":
          description: The reply in pieces, as events with `alt=sse` and otherwise as one array.
          content:
            text/event-stream:
              schema: {$ref: "#/components/schemas/GenerateContentResponse"}
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/GenerateContentResponse"}
  /models/{model}:countTokens:
    post:
      operationId: countTokens
      parameters:
        - {name: model, in: path, required: true, schema: {type: string}}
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
  requestBodies:
    Ask:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/GenerateContentRequest"}

  schemas:
    # The request

    GeminiOptions:
      description: Settings that only this protocol has. Pass them as `Request.options`.
      type: object
      properties:
        cachedContent:
          description: The name of an existing cache, used as the start of the prompt.
          type: string
        generationConfig: {$ref: "#/components/schemas/GenerationConfig"}
        labels:
          description: Tags for billing reports. Only Vertex AI takes them.
          type: object
          additionalProperties: {type: string}
        safetySettings:
          type: array
          items: {$ref: "#/components/schemas/SafetySetting"}
        serviceTier: {type: string, enum: [standard, flex, priority]}
        toolConfig: {$ref: "#/components/schemas/ToolConfig"}

    GenerateContentRequest:
      allOf:
        - type: object
          required: [contents]
          properties:
            systemInstruction: {$ref: "#/components/schemas/Content"}
            contents:
              type: array
              items: {$ref: "#/components/schemas/Content"}
            tools:
              type: array
              items: {$ref: "#/components/schemas/Tool"}
            continuationToken:
              description: Resumes an unfinished answer. The other fields must repeat the first request.
              type: string
            store: {type: boolean}
        - $ref: "#/components/schemas/GeminiOptions"

    GenerationConfig:
      type: object
      properties:
        maxOutputTokens: {type: integer}
        temperature: {type: number}
        topP: {type: number}
        topK: {type: integer}
        seed: {type: integer}
        stopSequences: {type: array, items: {type: string}}
        presencePenalty: {type: number}
        frequencyPenalty: {type: number}
        responseMimeType: {type: string}
        responseJsonSchema: {type: object}
        responseModalities:
          description: The kinds of output allowed. Add `IMAGE` to generate images.
          type: array
          items: {type: string, enum: [TEXT, IMAGE, AUDIO]}
        responseLogprobs: {type: boolean}
        logprobs: {type: integer}
        mediaResolution:
          type: string
          enum: [MEDIA_RESOLUTION_LOW, MEDIA_RESOLUTION_MEDIUM, MEDIA_RESOLUTION_HIGH]
        imageConfig: {type: object}
        speechConfig: {type: object}
        thinkingConfig: {$ref: "#/components/schemas/ThinkingConfig"}

    ThinkingConfig:
      description: Give a budget or a level, never both.
      type: object
      properties:
        includeThoughts:
          description: Show summaries of the reasoning.
          type: boolean
        thinkingBudget:
          description: In tokens. 0 turns reasoning off, and -1 lets the model decide.
          type: integer
        thinkingLevel: {type: string, enum: [MINIMAL, LOW, MEDIUM, HIGH, XHIGH]}

    SafetySetting:
      type: object
      required: [category, threshold]
      properties:
        category:
          type: string
          enum:
            - HARM_CATEGORY_DANGEROUS_CONTENT
            - HARM_CATEGORY_HARASSMENT
            - HARM_CATEGORY_HATE_SPEECH
            - HARM_CATEGORY_SEXUALLY_EXPLICIT
        threshold:
          type: string
          enum: [BLOCK_LOW_AND_ABOVE, BLOCK_MEDIUM_AND_ABOVE, BLOCK_ONLY_HIGH, BLOCK_NONE, "OFF"]

    # Tools

    Tool:
      description: Functions, or one hosted tool with its settings, which may be empty.
      type: object
      properties:
        functionDeclarations:
          type: array
          items: {$ref: "#/components/schemas/FunctionDeclaration"}
        codeExecution: {type: object}
        fileSearch: {type: object}
        googleMaps: {type: object}
        googleSearch: {type: object}
        urlContext: {type: object}

    FunctionDeclaration:
      type: object
      required: [name]
      properties:
        name: {type: string}
        description: {type: string}
        parametersJsonSchema: {type: object}

    ToolConfig:
      type: object
      properties:
        functionCallingConfig: {$ref: "#/components/schemas/FunctionCallingConfig"}
        includeServerSideToolInvocations:
          description: Return hosted tools' calls and results as parts of the reply.
          type: boolean
        retrievalConfig: {type: object}

    FunctionCallingConfig:
      type: object
      properties:
        mode:
          description: "`VALIDATED` is `AUTO` with every call held to its tool's schema."
          type: string
          enum: [AUTO, ANY, NONE, VALIDATED]
        allowedFunctionNames: {type: array, items: {type: string}}

    # What we send, read, and send back

    Content:
      type: object
      properties:
        role: {type: [string, "null"], enum: [user, model, null]}
        parts:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/Part"}

    Part:
      description: Hosted tools' members are left undeclared, so that they go back untouched.
      type: object
      properties:
        text: {type: [string, "null"]}
        thought: {type: [boolean, "null"]}
        inlineData:
          anyOf: [{$ref: "#/components/schemas/Blob"}, {type: "null"}]
        fileData:
          anyOf: [{$ref: "#/components/schemas/FileData"}, {type: "null"}]
        functionCall:
          anyOf: [{$ref: "#/components/schemas/FunctionCall"}, {type: "null"}]
        functionResponse:
          anyOf: [{$ref: "#/components/schemas/FunctionResponse"}, {type: "null"}]
        thoughtSignature: {type: [string, "null"]}

    Blob:
      type: object
      properties:
        mimeType: {type: [string, "null"]}
        data:
          description: In base 64.
          type: [string, "null"]

    FileData:
      type: object
      properties:
        mimeType: {type: [string, "null"]}
        fileUri: {type: [string, "null"]}

    FunctionCall:
      description: A whole call, or on Vertex AI one piece of a call.
      type: object
      properties:
        id: {type: [string, "null"]}
        name: {type: [string, "null"]}
        args: {type: [object, "null"]}
        partialArgs:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/PartialArg"}
        willContinue: {type: [boolean, "null"]}

    PartialArg:
      description: One scalar among a call's arguments, or more of a string. No value means null.
      type: object
      required: [jsonPath]
      properties:
        jsonPath: {type: string}
        stringValue: {type: [string, "null"]}
        numberValue: {type: [number, "null"]}
        boolValue: {type: [boolean, "null"]}
        willContinue: {type: [boolean, "null"]}

    FunctionResponse:
      type: object
      properties:
        id: {type: string}
        name: {type: string}
        response: {type: object}
        parts:
          type: array
          items: {$ref: "#/components/schemas/Part"}

    # The reply

    GenerateContentResponse:
      description: A whole reply, or one event of a stream.
      type: object
      properties:
        candidates:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/Candidate"}
        promptFeedback:
          anyOf: [{$ref: "#/components/schemas/PromptFeedback"}, {type: "null"}]
        usageMetadata:
          anyOf: [{$ref: "#/components/schemas/UsageMetadata"}, {type: "null"}]
        modelVersion: {type: [string, "null"]}
        responseId: {type: [string, "null"]}

    Candidate:
      type: object
      properties:
        index: {type: [integer, "null"]}
        content:
          anyOf: [{$ref: "#/components/schemas/Content"}, {type: "null"}]
        finishReason: {type: [string, "null"]}
        finishMessage: {type: [string, "null"]}
        continuationToken: {type: [string, "null"]}
        citationMetadata:
          anyOf: [{$ref: "#/components/schemas/CitationMetadata"}, {type: "null"}]
        groundingMetadata:
          anyOf: [{$ref: "#/components/schemas/GroundingMetadata"}, {type: "null"}]
        urlContextMetadata: {type: [object, "null"]}

    PromptFeedback:
      type: object
      properties:
        blockReason: {type: [string, "null"]}

    UsageMetadata:
      description: Cumulative token counts. They do not overlap, except for cached tokens.
      type: object
      properties:
        promptTokenCount: {type: [integer, "null"]}
        toolUsePromptTokenCount: {type: [integer, "null"]}
        cachedContentTokenCount: {type: [integer, "null"]}
        candidatesTokenCount: {type: [integer, "null"]}
        thoughtsTokenCount: {type: [integer, "null"]}
        promptTokensDetails:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/ModalityCount"}
        cacheTokensDetails:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/ModalityCount"}
        candidatesTokensDetails:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/ModalityCount"}
        serviceTier: {type: [string, "null"]}
        trafficType: {description: "Vertex AI's name for the tier.", type: [string, "null"]}

    ModalityCount:
      type: object
      properties:
        modality: {type: [string, "null"]}
        tokenCount: {type: [integer, "null"]}

    # Sources

    CitationMetadata:
      description: Works that the text quotes. Vertex AI calls the list `citations`.
      type: object
      properties:
        citationSources: {$ref: "#/components/schemas/SourceList"}
        citations: {$ref: "#/components/schemas/SourceList"}

    SourceList:
      type: [array, "null"]
      items: {$ref: "#/components/schemas/Source"}

    Source:
      type: object
      properties:
        uri: {type: [string, "null"]}
        sourceUri: {type: [string, "null"]}
        title: {type: [string, "null"]}

    GroundingMetadata:
      description: What a search found. A stream numbers the chunks across all of its events.
      type: object
      properties:
        groundingChunks:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/GroundingChunk"}
        groundingSupports:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/GroundingSupport"}

    GroundingChunk:
      type: object
      properties:
        web: {$ref: "#/components/schemas/OptionalSource"}
        retrievedContext: {$ref: "#/components/schemas/OptionalSource"}
        maps: {$ref: "#/components/schemas/OptionalSource"}
        image: {$ref: "#/components/schemas/OptionalSource"}

    OptionalSource:
      anyOf: [{$ref: "#/components/schemas/Source"}, {type: "null"}]

    GroundingSupport:
      description: A span of the text, and the chunks that support it.
      type: object
      properties:
        segment: {type: [object, "null"]}
        groundingChunkIndices:
          type: [array, "null"]
          items: {type: integer}

    # Other operations

    CountTokens:
      description: Google takes a whole request, with its model. Vertex takes the other fields.
      type: object
      properties:
        generateContentRequest: {type: object}
        systemInstruction: {$ref: "#/components/schemas/Content"}
        contents: {type: array, items: {$ref: "#/components/schemas/Content"}}
        tools: {type: array, items: {$ref: "#/components/schemas/Tool"}}
        generationConfig: {type: object}

    TokenCount:
      type: object
      required: [totalTokens]
      properties:
        totalTokens: {type: integer}
