openapi: 3.1.0
info:
  title: The AI SDK's UI message stream
  version: "1"
  description: >-
    What toolwire reads from, and sends to, `useChat` in versions 6 and 7 of the AI SDK. Its clients
    refuse null for an optional field.

paths:
  /:
    post:
      operationId: send
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ChatRequest"}
      responses:
        "200":
          description: The answer, until it ends or needs the user.
          content:
            text/event-stream:
              schema: {$ref: "#/components/schemas/Chunk"}
  /{id}:
    get:
      operationId: messages
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The chat so far.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/UIMessage"}}

components:
  schemas:
    # What the browser sends

    ChatRequest:
      description: >-
        Only the last of `messages` is read, as a `PostedMessage`. `message` may stand for it.
      type: object
      required: [id]
      properties:
        id: {type: string}
        messages: {type: array, items: {}}
        message: {}
        trigger: {type: string, enum: [submit-message, regenerate-message]}
        messageId: {type: [string, "null"]}

    PostedMessage:
      type: object
      required: [id, role, parts]
      properties:
        id: {type: string}
        role: {type: string}
        parts: {type: array, items: {$ref: "#/components/schemas/PostedPart"}}

    PostedPart:
      description: >-
        A part of any type. A tool's name is in its part's type, so the types cannot be listed.
      type: object
      required: [type]
      properties:
        type: {type: string}
        text: {type: string}
        url: {type: string}
        mediaType: {type: string}
        filename: {type: [string, "null"]}
        toolCallId: {type: string}
        state: {type: string}
        approval: {$ref: "#/components/schemas/Approval"}
        output: {}
        errorText: {type: string}

    Approval:
      type: object
      required: [id]
      properties:
        id: {type: string}
        approved: {type: boolean}
        reason: {type: [string, "null"]}

    # Messages

    UIMessage:
      type: object
      required: [id, role, parts]
      properties:
        id: {type: string}
        role: {type: string, enum: [user, assistant]}
        metadata: {$ref: "#/components/schemas/Metadata"}
        parts: {type: array, items: {$ref: "#/components/schemas/Part"}}

    Metadata:
      description: >-
        `status` is "running", or how the turn ended.
      type: object
      required: [status]
      properties:
        status: {type: string}

    Part:
      anyOf:
        - $ref: "#/components/schemas/StepStartPart"
        - $ref: "#/components/schemas/TextPart"
        - $ref: "#/components/schemas/ReasoningPart"
        - $ref: "#/components/schemas/ToolPart"
        - $ref: "#/components/schemas/File"
        - $ref: "#/components/schemas/SourceUrl"
        - $ref: "#/components/schemas/SourceDocument"
        - $ref: "#/components/schemas/Handoff"
        - $ref: "#/components/schemas/SubagentText"

    StepStartPart:
      type: object
      required: [type]
      properties:
        type: {const: step-start}

    TextPart:
      type: object
      required: [type, text]
      properties:
        type: {const: text}
        text: {type: string}
        state: {type: string, enum: [streaming, done]}

    ReasoningPart:
      type: object
      required: [type, id, text, state]
      properties:
        type: {const: reasoning}
        id: {type: string}
        text: {type: string}
        state: {type: string, enum: [streaming, done]}

    ToolPart:
      description: >-
        `type` is "tool-" and the name of the tool.
      type: object
      required: [type, toolCallId, state, providerExecuted]
      properties:
        type: {type: string}
        toolCallId: {type: string}
        state:
          type: string
          enum:
            - input-streaming
            - input-available
            - approval-requested
            - approval-responded
            - output-available
            - output-error
            - output-denied
        input: {}
        output: {}
        preliminary: {type: boolean}
        errorText: {type: string}
        approval: {$ref: "#/components/schemas/Approval"}
        providerExecuted: {type: boolean}
        toolMetadata: {$ref: "#/components/schemas/Parent"}

    Parent:
      description: The call that started the sub-agent that made this one.
      type: object
      required: [parentToolCallId]
      properties:
        parentToolCallId: {type: string}

    # Both parts and chunks

    File:
      type: object
      required: [type, url, mediaType]
      properties:
        type: {const: file}
        url: {type: string}
        mediaType: {type: string}
        filename: {type: string}

    SourceUrl:
      type: object
      required: [type, sourceId, url]
      properties:
        type: {const: source-url}
        sourceId: {type: string}
        url: {type: string}
        title: {type: string}

    SourceDocument:
      type: object
      required: [type, sourceId, mediaType, title]
      properties:
        type: {const: source-document}
        sourceId: {type: string}
        mediaType: {type: string}
        title: {type: string}

    Handoff:
      type: object
      required: [type, data]
      properties:
        type: {const: data-handoff}
        data: {$ref: "#/components/schemas/HandoffData"}

    HandoffData:
      type: object
      required: [agent]
      properties:
        agent: {type: string}

    SubagentText:
      type: object
      required: [type, data]
      properties:
        type: {const: data-subagent}
        data: {$ref: "#/components/schemas/SubagentData"}

    SubagentData:
      type: object
      required: [parentToolCallId, kind, text]
      properties:
        parentToolCallId: {type: string}
        kind: {type: string, enum: [text, reasoning]}
        text: {type: string}

    # Chunks

    Chunk:
      anyOf:
        - $ref: "#/components/schemas/Start"
        - $ref: "#/components/schemas/StartStep"
        - $ref: "#/components/schemas/FinishStep"
        - $ref: "#/components/schemas/ResetStep"
        - $ref: "#/components/schemas/TextBoundary"
        - $ref: "#/components/schemas/TextDelta"
        - $ref: "#/components/schemas/ToolInputStart"
        - $ref: "#/components/schemas/ToolInputDelta"
        - $ref: "#/components/schemas/ToolInputAvailable"
        - $ref: "#/components/schemas/ToolApprovalRequest"
        - $ref: "#/components/schemas/ToolOutputAvailable"
        - $ref: "#/components/schemas/ToolOutputError"
        - $ref: "#/components/schemas/ToolOutputDenied"
        - $ref: "#/components/schemas/MessageMetadata"
        - $ref: "#/components/schemas/Error"
        - $ref: "#/components/schemas/Finish"
        - $ref: "#/components/schemas/File"
        - $ref: "#/components/schemas/SourceUrl"
        - $ref: "#/components/schemas/SourceDocument"
        - $ref: "#/components/schemas/Handoff"
        - $ref: "#/components/schemas/SubagentText"

    Start:
      type: object
      required: [type, messageId, messageMetadata]
      properties:
        type: {const: start}
        messageId: {type: string}
        messageMetadata: {$ref: "#/components/schemas/Metadata"}

    StartStep:
      type: object
      required: [type]
      properties:
        type: {const: start-step}

    FinishStep:
      type: object
      required: [type]
      properties:
        type: {const: finish-step}

    ResetStep:
      description: Removes the parts of the current step. Version 6 fails on it.
      type: object
      required: [type]
      properties:
        type: {const: reset-step}

    TextBoundary:
      type: object
      required: [type, id]
      properties:
        type: {type: string, enum: [text-start, text-end, reasoning-start, reasoning-end]}
        id: {type: string}

    TextDelta:
      type: object
      required: [type, id, delta]
      properties:
        type: {type: string, enum: [text-delta, reasoning-delta]}
        id: {type: string}
        delta: {type: string}

    ToolInputStart:
      type: object
      required: [type, toolCallId, toolName, providerExecuted]
      properties:
        type: {const: tool-input-start}
        toolCallId: {type: string}
        toolName: {type: string}
        providerExecuted: {type: boolean}
        toolMetadata: {$ref: "#/components/schemas/Parent"}

    ToolInputDelta:
      type: object
      required: [type, toolCallId, inputTextDelta]
      properties:
        type: {const: tool-input-delta}
        toolCallId: {type: string}
        inputTextDelta: {type: string}

    ToolInputAvailable:
      description: Unless `providerExecuted` is true, the client calls its `onToolCall`.
      type: object
      required: [type, toolCallId, toolName, input, providerExecuted]
      properties:
        type: {const: tool-input-available}
        toolCallId: {type: string}
        toolName: {type: string}
        input: {}
        providerExecuted: {type: boolean}

    ToolApprovalRequest:
      type: object
      required: [type, approvalId, toolCallId]
      properties:
        type: {const: tool-approval-request}
        approvalId: {type: string}
        toolCallId: {type: string}

    ToolOutputAvailable:
      type: object
      required: [type, toolCallId, output, providerExecuted]
      properties:
        type: {const: tool-output-available}
        toolCallId: {type: string}
        output: {}
        preliminary: {type: boolean}
        providerExecuted: {type: boolean}

    ToolOutputError:
      type: object
      required: [type, toolCallId, errorText, providerExecuted]
      properties:
        type: {const: tool-output-error}
        toolCallId: {type: string}
        errorText: {type: string}
        providerExecuted: {type: boolean}

    ToolOutputDenied:
      type: object
      required: [type, toolCallId]
      properties:
        type: {const: tool-output-denied}
        toolCallId: {type: string}

    MessageMetadata:
      type: object
      required: [type, messageMetadata]
      properties:
        type: {const: message-metadata}
        messageMetadata: {$ref: "#/components/schemas/Metadata"}

    Error:
      description: The client reads nothing after this.
      type: object
      required: [type, errorText]
      properties:
        type: {const: error}
        errorText: {type: string}

    Finish:
      type: object
      required: [type, finishReason, messageMetadata]
      properties:
        type: {const: finish}
        finishReason: {type: string, enum: [stop, length, content-filter, tool-calls, other]}
        messageMetadata: {$ref: "#/components/schemas/Metadata"}
