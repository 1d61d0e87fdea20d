openapi: 3.1.0
info: {title: Shop, version: "1"}
servers:
  - url: "http://127.0.0.1:{port}/{edition}"
    variables:
      port: {default: "9"}
      edition: {default: v1}
security: [{token: []}]

paths:
  /items/{item_id}:
    parameters:
      - {name: item_id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getItem
      summary: One item.
      parameters:
        - $ref: "#/components/parameters/Trace"
        - {name: item_id, in: query, schema: {type: integer}}
        - {name: from, in: query, description: The first day., schema: {type: string}}
        - {name: session, in: cookie, schema: {type: string}}
      responses:
        200: {$ref: "#/components/responses/Item"}
        204: {description: It is hidden.}
        404: {$ref: "#/components/responses/Problem"}
        5XX: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putItem
      requestBody: {$ref: "#/components/requestBodies/Item"}
      responses:
        2XX: {$ref: "#/components/responses/Item"}
    delete:
      responses:
        204: {description: Gone.}
  /items?draft=true:
    get:
      operationId: list
      parameters:
        - {name: limit, in: query, required: true, schema: {type: integer}}
      responses:
        default:
          content:
            "*/*":
              schema: {type: array, items: {$ref: "#/components/schemas/Item"}}
  /styles/{simple}/{label}/{matrix}/{rest+}:
    get:
      operationId: styles
      parameters:
        - {name: simple, in: path, schema: {}}
        - {name: label, in: path, style: label, explode: true, schema: {}}
        - {name: matrix, in: path, style: matrix, explode: true, schema: {}}
        - {name: rest, in: path, schema: {type: string}}
        - {name: form, in: query, schema: {}}
        - {name: joined, in: query, explode: false, schema: {}}
        - {name: spaces, in: query, style: spaceDelimited, schema: {}}
        - {name: pipes, in: query, style: pipeDelimited, schema: {}}
        - {name: deep, in: query, style: deepObject, explode: true, schema: {}}
        - {name: raw, in: query, allowReserved: true, schema: {}}
        - {name: where, in: query, content: {application/json: {schema: {}}}}
        - {name: X-List, in: header, schema: {}}
      responses: {204: {description: Nothing.}}
  /orders:
    post:
      operationId: placeOrder
      security: [{password: []}, {query_key: []}]
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              properties:
                Note: {type: string}
                sizes: {type: array, items: {type: integer}}
                gift: {type: boolean}
                address: {type: object}
                extras: {type: object}
            encoding:
              address: {style: deepObject}
      responses:
        201:
          content: {text/plain: {schema: {type: string}}}
  /photos:
    post:
      operationId: addPhotos
      security: [{header_key: [], cookie_key: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/PhotoLink"}
          multipart/form-data:
            schema: {$ref: "#/components/schemas/Photos"}
            encoding:
              caption: {contentType: text/markdown}
      responses: {204: {description: Stored.}}
  /manual:
    put:
      operationId: putManual
      security: []
      requestBody:
        required: true
        content: {"image/*": {}}
      responses:
        200:
          content: {application/pdf: {}}
  /answers:
    post:
      operationId: ask
      requestBody:
        required: true
        content:
          application/json:
            schema:
              properties:
                question: {type: string}
                stream: {type: boolean}
      responses:
        200:
          content:
            application/json:
              schema: {properties: {text: {type: string}}}
            text/event-stream:
              schema: {$ref: "#/components/schemas/AnswerEvent"}
  /ticker:
    get:
      operationId: watch
      responses:
        200:
          content:
            text/event-stream:
              schema:
                oneOf:
                  - required: [event, data]
                    properties:
                      event: {const: restock}
                      data: {$ref: "#/components/schemas/Item"}
                  - required: [event, data]
                    properties:
                      event: {const: notice}
                      data: {type: string}
  /export:
    get:
      operationId: export
      responses:
        200:
          content:
            application/x-ndjson:
              schema: {$ref: "#/components/schemas/Item"}
  /poems:
    get:
      operationId: recite
      x-toolwire-stream-ends: ["[DONE]"]
      parameters:
        - {name: stream, in: query, schema: {type: boolean}}
      responses:
        200:
          content: {application/json: {schema: {type: string}}}

components:
  securitySchemes:
    token: {type: http, scheme: Bearer}
    password: {type: http, scheme: basic}
    query_key: {type: apiKey, in: query, name: k}
    header_key: {type: apiKey, in: header, name: X-Shop}
    cookie_key: {type: apiKey, in: cookie, name: sid}
  parameters:
    Trace: {name: X-Trace, in: header, schema: {type: string}}
  requestBodies:
    Item:
      required: true
      content:
        application/json: {schema: {$ref: "#/components/schemas/Item"}}
        application/xml: {schema: {$ref: "#/components/schemas/Item"}}
  responses:
    Item:
      content:
        application/json: {schema: {$ref: "#/components/schemas/Item"}}
    Problem:
      content:
        application/problem+json:
          schema: {properties: {message: {type: string}, hintText: {type: string}}}
  schemas:
    Item:
      description: Something for sale.
      required: [id, name, unitPrice]
      properties:
        id: {type: string, readOnly: true}
        name: {type: string}
        unitPrice: {type: number}
        thumbnail: {type: string, format: binary}
    PhotoLink:
      properties:
        url: {type: string}
    Photos:
      properties:
        files: {type: array, items: {type: string, format: binary}}
        caption: {type: string}
        tags: {type: array, items: {type: string}}
        public: {type: boolean}
        item: {$ref: "#/components/schemas/PhotoLink"}
    AnswerEvent:
      oneOf:
        - required: [type, text]
          properties:
            type: {const: answer.text.delta}
            text: {type: string}
        - required: [type]
          properties:
            type: {const: answer.text.done}
        - required: [type]
          properties:
            type: {const: answer.completed}
