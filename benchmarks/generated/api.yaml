openapi: 3.0.3
info: {title: Tracker, version: "1"}
security: [{token: []}]
paths:
  /projects/{project}/issues:
    parameters:
      - {name: project, in: path, required: true, schema: {type: string}}
    get:
      operationId: listIssues
      parameters:
        - {name: text, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer}}
      responses:
        "200":
          description: The issues.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Issue"}}
    post:
      operationId: createIssue
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewIssue"}
      responses:
        "200": {$ref: "#/components/responses/Issue"}
  /issues/{number}:
    get:
      operationId: getIssue
      parameters:
        - {name: number, in: path, required: true, schema: {type: integer}}
      responses:
        "200": {$ref: "#/components/responses/Issue"}
  /archive:
    get:
      operationId: getArchive
      responses:
        "200":
          description: The archive.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
    put:
      operationId: putArchive
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              required: [file]
              properties:
                file: {type: string, format: binary}
      responses:
        "200":
          description: The size of the file.
          content:
            application/json:
              schema: {type: integer}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  responses:
    Issue:
      description: One issue.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Issue"}
  schemas:
    NewIssue:
      type: object
      required: [title]
      properties:
        title: {type: string}
        body: {type: string}
        labels: {type: array, items: {type: string}}
    Issue:
      type: object
      required: [number, title, state, author, created_at]
      properties:
        number: {type: integer}
        title: {type: string}
        body: {type: string}
        state: {type: string, enum: [open, closed]}
        locked: {type: boolean}
        author: {$ref: "#/components/schemas/User"}
        labels: {type: array, items: {$ref: "#/components/schemas/Label"}}
        created_at: {type: string, format: date-time}
        closed_at: {type: string, format: date-time, nullable: true}
    User:
      type: object
      required: [id, login]
      properties:
        id: {type: integer}
        login: {type: string}
        admin: {type: boolean}
    Label:
      type: object
      required: [name]
      properties:
        name: {type: string}
        color: {type: string}
