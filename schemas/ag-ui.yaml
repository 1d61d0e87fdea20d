openapi: 3.1.0
info:
  title: The AG-UI protocol
  version: "1"
  description: What toolwire reads from, and sends to, a client of AG-UI 1.0.

paths:
  /:
    post:
      operationId: send
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RunInput"}
      responses:
        "200":
          description: The answer, until it ends or needs the user.
          content:
            text/event-stream:
              schema: {$ref: "#/components/schemas/Event"}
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
              schema: {type: array, items: {$ref: "#/components/schemas/Message"}}

components:
  schemas:
    # What the browser sends

    RunInput:
      description: >-
        Each message is a `PostedMessage`. Its tools, context and state are left out: the server
        takes none of them from a browser.
      type: object
      required: [threadId, runId, messages]
      properties:
        threadId: {type: string}
        runId: {type: string}
        messages: {type: array, items: {}}
        resume: {type: array, items: {$ref: "#/components/schemas/ResumeEntry"}}

    PostedMessage:
      description: A message of any role. Only a new message's content is read, as a `UserMessage`.
      type: object
      required: [id, role]
      properties:
        id: {type: string}
        role: {type: string}
        content: {}
        toolCallId: {type: [string, "null"]}
        error: {type: [string, "null"]}

    ResumeEntry:
      description: The payload of a resolved one is an `Approval`.
      type: object
      required: [interruptId, status]
      properties:
        interruptId: {type: string}
        status: {type: string, enum: [resolved, cancelled]}
        payload: {}

    Approval:
      type: object
      required: [approved]
      properties:
        approved: {type: boolean}
        reason: {type: [string, "null"]}
        editedArgs: {type: object}

    # Messages

    Message:
      anyOf:
        - $ref: "#/components/schemas/UserMessage"
        - $ref: "#/components/schemas/AssistantMessage"
        - $ref: "#/components/schemas/ReasoningMessage"
        - $ref: "#/components/schemas/ToolMessage"
        - $ref: "#/components/schemas/ActivityMessage"

    UserMessage:
      type: object
      required: [id, role, content]
      properties:
        id: {type: string}
        role: {const: user}
        content:
          anyOf:
            - {type: string}
            - {type: array, items: {$ref: "#/components/schemas/ContentPart"}}

    AssistantMessage:
      type: object
      required: [id, role]
      properties:
        id: {type: string}
        role: {const: assistant}
        content: {type: string}
        toolCalls: {type: array, items: {$ref: "#/components/schemas/ToolCall"}}
        subagentRunId: {type: string}

    ReasoningMessage:
      type: object
      required: [id, role, content]
      properties:
        id: {type: string}
        role: {const: reasoning}
        content: {type: string}
        subagentRunId: {type: string}

    ToolMessage:
      type: object
      required: [id, role, toolCallId, content, metadata]
      properties:
        id: {type: string}
        role: {const: tool}
        toolCallId: {type: string}
        content: {type: string}
        metadata: {$ref: "#/components/schemas/Outcome"}
        subagentRunId: {type: string}

    ActivityMessage:
      type: object
      required: [id, role, activityType, content]
      properties:
        id: {type: string}
        role: {const: activity}
        activityType: {type: string}
        content: {type: object}
        subagentRunId: {type: string}

    ContentPart:
      anyOf:
        - $ref: "#/components/schemas/TextPart"
        - $ref: "#/components/schemas/MediaPart"

    TextPart:
      type: object
      required: [type, text]
      properties:
        type: {const: text}
        text: {type: string}

    MediaPart:
      type: object
      required: [type, source]
      properties:
        type: {type: string, enum: [image, audio, video, document]}
        source: {$ref: "#/components/schemas/Source"}
        metadata: {}

    Source:
      type: object
      required: [type, value]
      properties:
        type: {type: string, enum: [data, url, file]}
        value: {type: string}
        mimeType: {type: string}

    ToolCall:
      type: object
      required: [id, type, function]
      properties:
        id: {type: string}
        type: {const: function}
        function: {$ref: "#/components/schemas/Function"}

    Function:
      type: object
      required: [name, arguments]
      properties:
        name: {type: string}
        arguments: {type: string}

    Outcome:
      type: object
      required: [outcome]
      properties:
        outcome: {type: string, enum: [ok, error, declined, interrupted]}

    # Events

    Event:
      anyOf:
        - $ref: "#/components/schemas/RunStarted"
        - $ref: "#/components/schemas/RunFinished"
        - $ref: "#/components/schemas/RunError"
        - $ref: "#/components/schemas/MessagesSnapshot"
        - $ref: "#/components/schemas/MessageStart"
        - $ref: "#/components/schemas/MessageContent"
        - $ref: "#/components/schemas/MessageBoundary"
        - $ref: "#/components/schemas/ToolCallStart"
        - $ref: "#/components/schemas/ToolCallArgs"
        - $ref: "#/components/schemas/ToolCallEnd"
        - $ref: "#/components/schemas/ToolCallResult"
        - $ref: "#/components/schemas/ActivitySnapshot"
        - $ref: "#/components/schemas/SubagentStarted"
        - $ref: "#/components/schemas/SubagentFinished"
        - $ref: "#/components/schemas/SubagentError"
        - $ref: "#/components/schemas/Progress"

    RunStarted:
      type: object
      required: [type, threadId, runId, protocolVersion]
      properties:
        type: {const: RUN_STARTED}
        threadId: {type: string}
        runId: {type: string}
        protocolVersion: {type: string}

    RunFinished:
      type: object
      required: [type, threadId, runId, outcome, metadata]
      properties:
        type: {const: RUN_FINISHED}
        threadId: {type: string}
        runId: {type: string}
        outcome:
          anyOf:
            - {$ref: "#/components/schemas/Success"}
            - {$ref: "#/components/schemas/Interrupted"}
            - {$ref: "#/components/schemas/Cancelled"}
        metadata: {$ref: "#/components/schemas/Status"}

    RunError:
      type: object
      required: [type, message]
      properties:
        type: {const: RUN_ERROR}
        message: {type: string}

    MessagesSnapshot:
      description: Replaces the client's messages. If it has no reasoning, the client keeps its own.
      type: object
      required: [type, messages]
      properties:
        type: {const: MESSAGES_SNAPSHOT}
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}}

    MessageStart:
      type: object
      required: [type, messageId, role]
      properties:
        type: {type: string, enum: [TEXT_MESSAGE_START, REASONING_MESSAGE_START]}
        messageId: {type: string}
        role: {type: string, enum: [assistant, reasoning]}
        subagentRunId: {type: string}

    MessageContent:
      type: object
      required: [type, messageId, delta]
      properties:
        type: {type: string, enum: [TEXT_MESSAGE_CONTENT, REASONING_MESSAGE_CONTENT]}
        messageId: {type: string}
        delta: {type: string}
        subagentRunId: {type: string}

    MessageBoundary:
      type: object
      required: [type, messageId]
      properties:
        type:
          type: string
          enum:
            - TEXT_MESSAGE_END
            - REASONING_MESSAGE_END
            - REASONING_START
            - REASONING_END
        messageId: {type: string}
        subagentRunId: {type: string}

    ToolCallStart:
      type: object
      required: [type, toolCallId, toolCallName, parentMessageId]
      properties:
        type: {const: TOOL_CALL_START}
        toolCallId: {type: string}
        toolCallName: {type: string}
        parentMessageId: {type: string}
        subagentRunId: {type: string}

    ToolCallArgs:
      type: object
      required: [type, toolCallId, delta]
      properties:
        type: {const: TOOL_CALL_ARGS}
        toolCallId: {type: string}
        delta: {type: string}
        subagentRunId: {type: string}

    ToolCallEnd:
      type: object
      required: [type, toolCallId]
      properties:
        type: {const: TOOL_CALL_END}
        toolCallId: {type: string}
        subagentRunId: {type: string}

    ToolCallResult:
      type: object
      required: [type, messageId, toolCallId, content, metadata]
      properties:
        type: {const: TOOL_CALL_RESULT}
        messageId: {type: string}
        toolCallId: {type: string}
        content: {type: string}
        metadata: {$ref: "#/components/schemas/Outcome"}
        subagentRunId: {type: string}

    ActivitySnapshot:
      type: object
      required: [type, messageId, activityType, content]
      properties:
        type: {const: ACTIVITY_SNAPSHOT}
        messageId: {type: string}
        activityType: {type: string}
        content: {type: object}
        subagentRunId: {type: string}

    SubagentStarted:
      type: object
      required: [type, subagentRunId, name, parentToolCallId]
      properties:
        type: {const: SUBAGENT_STARTED}
        subagentRunId: {type: string}
        name: {type: string}
        parentToolCallId: {type: string}
        parentSubagentRunId: {type: string}

    SubagentFinished:
      type: object
      required: [type, subagentRunId, outcome]
      properties:
        type: {const: SUBAGENT_FINISHED}
        subagentRunId: {type: string}
        outcome:
          anyOf:
            - {$ref: "#/components/schemas/Success"}
            - {$ref: "#/components/schemas/Suspended"}

    SubagentError:
      type: object
      required: [type, subagentRunId, message]
      properties:
        type: {const: SUBAGENT_ERROR}
        subagentRunId: {type: string}
        message: {type: string}

    Progress:
      type: object
      required: [type, name, value]
      properties:
        type: {const: CUSTOM}
        name: {const: progress}
        value: {$ref: "#/components/schemas/ProgressValue"}

    ProgressValue:
      type: object
      required: [toolCallId, value]
      properties:
        toolCallId: {type: string}
        value: {}

    Status:
      description: How the turn ended.
      type: object
      required: [status]
      properties:
        status: {type: string}

    Success:
      type: object
      required: [type]
      properties:
        type: {const: success}
        pendingToolCallIds: {type: array, items: {type: string}}

    Interrupted:
      type: object
      required: [type, interrupts]
      properties:
        type: {const: interrupt}
        interrupts: {type: array, items: {$ref: "#/components/schemas/Interrupt"}}

    Cancelled:
      type: object
      required: [type]
      properties:
        type: {const: cancelled}

    Suspended:
      type: object
      required: [type]
      properties:
        type: {const: suspended}

    Interrupt:
      type: object
      required: [id, reason, toolCallId, responseSchema]
      properties:
        id: {type: string}
        reason: {const: tool_call}
        toolCallId: {type: string}
        responseSchema: {type: object}
        subagentRunId: {type: string}
