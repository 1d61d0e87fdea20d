# The files beside this one are what toolwire's first generator wrote for it.
openapi: 3.1.0
info: {title: Jobs, version: "1"}
paths:
  /jobs:
    get:
      operationId: list_jobs_jobs_get
      parameters: [{name: pageSize, in: query, schema: {type: integer}}]
      responses:
        "200":
          content:
            application/json:
              schema:
                oneOf:
                  - properties: {id: {type: string}}
                  - properties: {id: {type: integer}}
components:
  schemas:
    Page_Job_:
      properties:
        userId: {type: string}
        target:
          oneOf:
            - properties: {host: {type: string}, port: {type: integer}}
            - properties: {host: {type: string}, path: {type: string}}
        owner:
          properties: {name: {type: string}}
