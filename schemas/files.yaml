openapi: 3.1.0
info:
  title: Providers' file stores
  version: "1"
  description: >-
    What toolwire sends to, and reads from, the file APIs of OpenAI, Anthropic, Mistral and Gemini.
    Reply fields are required only where reading needs them.

paths:
  /files:
    post:
      operationId: uploadForm
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema: {$ref: "#/components/schemas/FormFields"}
      responses:
        "200":
          description: The new file, at OpenAI, Anthropic or Mistral.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/FileRecord"}
  /upload/files:
    post:
      operationId: uploadToGemini
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/GeminiStart"}
      responses:
        "200":
          description: The reply to the second request, which carries the bytes.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/GeminiUploaded"}

components:
  schemas:
    FormFields:
      description: The fields beside the part named `file`.
      type: object
      properties:
        purpose: {description: Anthropic has none., type: string}
        expires_in_seconds: {description: At Anthropic., type: integer}
        "expires_after[anchor]": {description: At OpenAI., type: string, enum: [created_at]}
        "expires_after[seconds]": {description: At OpenAI., type: integer}

    FileRecord:
      type: object
      required: [id]
      properties:
        id: {type: string}
        expires_at:
          description: Seconds since 1970, or RFC 3339 text at Anthropic.
          anyOf: [{type: number}, {type: string}, {type: "null"}]
        status:
          description: Azure's are pending or running until the file can be used.
          type: [string, "null"]
        status_details: {type: [string, "null"]}

    GeminiStart:
      type: object
      required: [file]
      properties:
        file: {$ref: "#/components/schemas/GeminiLabel"}

    GeminiLabel:
      type: object
      properties:
        displayName: {type: string}

    GeminiUploaded:
      type: object
      required: [file]
      properties:
        file: {$ref: "#/components/schemas/GeminiFile"}

    GeminiFile:
      type: object
      required: [name]
      properties:
        name: {description: "`files/ID`.", type: string}
        uri: {type: [string, "null"]}
        state: {description: "PROCESSING, ACTIVE or FAILED.", type: [string, "null"]}
        expirationTime: {type: [string, "null"]}
        error:
          anyOf: [{$ref: "#/components/schemas/GeminiFailure"}, {type: "null"}]

    GeminiFailure:
      type: object
      properties:
        message: {type: [string, "null"]}
