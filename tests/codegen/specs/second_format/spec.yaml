# The files beside this one were written for it with `--tools --group-by-tag --rich-formats`, and
# the second format of the manifest. They stand for users' packages, so never regenerate them.
openapi: 3.1.0
info: {title: Jobs, version: "1"}
servers: [{url: "https://jobs.example"}]
paths:
  /jobs:
    get:
      operationId: listJobs
      tags: [jobs]
      parameters:
        - {name: pageSize, in: query, schema: {type: integer}}
        - {name: cursor, in: query, schema: {type: string}}
        - {name: timeout, in: query, schema: {type: integer}}
        - {name: watch, in: query, schema: {type: boolean}}
      responses:
        "200":
          content:
            application/json: &page
              schema:
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Job"}}
                  next: {type: string}
                  has_more: {type: boolean}
            application/json;stream=watch: *page
  /jobs/{id}:
    put:
      operationId: attach
      parameters: [{name: id, in: path, schema: {type: string}}]
      requestBody:
        content:
          multipart/form-data:
            schema:
              properties: {note: {type: string}, file: {type: string, format: binary}}
      responses: {"204": {}}
components:
  schemas:
    Job:
      properties:
        userId: {type: string, format: uuid}
        key: {type: string, format: password}
        target:
          oneOf:
            - properties: {host: {type: string}, port: {type: integer}}
            - properties: {host: {type: string}, path: {type: string}}
