swagger: "2.0"
info: {title: Pets, version: "1"}
host: pets.example
basePath: /v1
schemes: [http, https]
consumes: [application/json]
produces: [application/json]
securityDefinitions:
  key: {type: apiKey, in: header, name: X-Key}
  login: {type: basic}
  oauth: {type: oauth2, flow: application, tokenUrl: /token, scopes: {}}
security: [{key: []}, {login: []}, {oauth: []}]
parameters:
  Page: {name: page, in: query, type: integer, default: 1}
  NewPet: {name: pet, in: body, required: true, schema: {$ref: "#/definitions/Pet"}}
responses:
  Refused: {description: No., schema: {$ref: "#/definitions/Problem"}}
paths:
  /pets:
    get:
      operationId: listPets
      parameters:
        - {name: csv, in: query, type: array, items: {type: string}}
        - {name: multi, in: query, type: array, items: {type: string}, collectionFormat: multi}
        - {name: ssv, in: query, type: array, items: {type: string}, collectionFormat: ssv}
        - {name: tsv, in: query, type: array, items: {type: string}, collectionFormat: tsv}
        - {name: X-Pipes, in: header, type: array, items: {type: string}, collectionFormat: pipes}
        - $ref: "#/parameters/Page"
      responses:
        200: {description: Pets., schema: {type: array, items: {$ref: "#/definitions/Pet"}}}
    post:
      operationId: addPet
      parameters: [{$ref: "#/parameters/NewPet"}]
      responses:
        201: {description: Added.}
        409: {$ref: "#/responses/Refused"}
  /pets/{id}:
    parameters:
      - {name: id, in: path, required: true, type: integer}
    post:
      operationId: rename
      consumes: [application/x-www-form-urlencoded]
      parameters:
        - {name: name, in: formData, type: string, required: true}
        - {name: tags, in: formData, type: array, items: {type: string}}
      responses:
        204: {description: Renamed.}
    put:
      operationId: addPhoto
      produces: [image/png]
      parameters:
        - {name: photo, in: formData, type: file}
      responses:
        200: {description: A thumbnail., schema: {type: file}}
definitions:
  Pet:
    type: object
    discriminator: kind
    required: [kind]
    properties:
      kind: {type: string}
      name: {type: string, x-nullable: true}
  Cat:
    allOf:
      - $ref: "#/definitions/Pet"
      - properties: {lives: {type: integer}}
  Problem:
    properties: {reason: {type: string}}
