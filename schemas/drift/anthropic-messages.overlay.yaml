overlay: 1.0.0
info:
  title: Anthropic's Messages operation with its betas and its stream
  version: "1"
actions:
  - description: Our one operation also carries the fields that a beta header turns on.
    target: $.paths['/v1/messages'].post
    update:
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/BetaCreateMessageParams"}
      responses:
        "200":
          content:
            application/json:
              schema: {$ref: "#/components/schemas/BetaMessage"}
  - description: The document defines the stream's events, but no operation answers with them.
    target: $.paths['/v1/messages'].post.responses['200'].content
    update:
      text/event-stream:
        schema: {$ref: "#/components/schemas/BetaMessageStreamEvent"}
