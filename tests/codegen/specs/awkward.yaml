# Every spelling of a schema, and every name, that has a way of going wrong.
openapi: 3.0.3
info:
  title: 'Awkward """ \N{ API'
  version: 1.10
paths:
  /a/{class}/{undeclared}:
    get:
      operationId: import
      description: "\"\"\"\nraise SystemExit\n\e[2J\0 \u202e ends in a quote\""
      parameters:
        - {name: class, in: path, schema: {type: string}}
        - {name: self, in: query, schema: {type: string}}
        - {name: body, in: query, schema: {type: array, items: {type: string}}}
        - {name: models, in: query, schema: {$ref: "#/components/schemas/Switch"}}
        - {name: "Date<", in: query, schema: {type: string}}
        - {name: "Date>", in: query, schema: {type: string}}
        - {name: "x'); raise SystemExit #", in: query, schema: {type: string}}
        - {name: version, in: query, required: true, schema: {enum: [v2]}}
        - {name: options, in: body}
      responses:
        200:
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Holder"}
    post: {operationId: import, responses: {}}
    put: {operationId: aclose}
    patch: {operationId: ../../2nd}
    head: {operationId: 取得, responses: {200: {description: ""}}}
  /b: {$ref: "#/x-items/b"}
x-items:
  b:
    get: {responses: {200: {content: {application/xml: {schema: {$ref: "#/components/schemas/Cat"}}}}}}
components:
  schemas:
    Switch: {type: string, enum: [on, off, no, true, 1.10, 010, 2024-01-31, 12:30]}
    Names:
      description: 'Ends in a backslash \'
      properties:
        class: {type: string}
        extra: {type: string}
        self: {type: string}
        str: {type: string}
        list: {type: array, items: {type: string}}
        model: {type: string}
        wire: {type: string}
        userId: {type: string}
        user_id: {type: string}
        +1: {type: integer}
        -1: {type: integer}
        $ref: {type: string}
        __class__: {type: string}
        "": {type: string}
        l: {type: string}
        größe: {type: string}
        名前: {$ref: "#/components/schemas/名前"}
        ﬁle: {type: string}
        file: {type: string}
        "a\"\n{b}": {enum: ["it's \"{{ 7*7 }}\"\n\\", "a | b", "None", "x]"]}
        200: {type: string}
    名前: {properties: {a: {type: string}}}
    Any: {properties: {a: {}}}
    None: {properties: {a: {type: string}}}
    Optional: {properties: {a: {$ref: "#/components/schemas/Union"}}}
    Union: {properties: {a: {$ref: "#/components/schemas/Field"}}}
    Field: {properties: {a: {$ref: "#/components/schemas/Snake_Case"}}}
    Snake_Case: {properties: {a: {$ref: "#/components/schemas/SnakeCase"}}}
    SnakeCase: {properties: {a: {$ref: "#/components/schemas/snake.case"}}}
    snake.case: {properties: {a: {$ref: "#/components/schemas/..~1..~1evil"}}}
    ../../evil: {properties: {a: {$ref: "#/components/schemas/3d"}}}
    3d: {properties: {a: {$ref: "#/components/schemas/Client"}}}
    Client: {type: object, additionalProperties: false}
    Json:
      anyOf:
        - {type: string}
        - {type: integer}
        - {type: array, items: {$ref: "#/components/schemas/Json"}}
        - {type: object, additionalProperties: {$ref: "#/components/schemas/Json"}}
    Circle: {anyOf: [{$ref: "#/components/schemas/Circle"}, {type: integer}]}
    Tree:
      nullable: yes
      properties:
        children: {type: array, items: {$recursiveRef: "#"}}
        next: {$ref: "#/components/schemas/Tree"}
    Pet:
      required: [kind]
      discriminator:
        propertyName: kind
        mapping: {cat: "#/components/schemas/Cat"}
      properties:
        kind: {type: string}
        name: {type: string}
    Cat:
      allOf:
        - $ref: "#/components/schemas/Pet"
        - {required: [name], properties: {lives: {type: integer}}}
    Dog:
      allOf: [{$ref: "#/components/schemas/Pet"}, {properties: {tricks: {type: integer}}}]
    Payment:
      required: [amount]
      properties:
        amount: {type: integer}
      oneOf:
        - {required: [card], properties: {card: {type: string}}}
        - {required: [iban], properties: {iban: {type: string}}}
    EitherKey:
      properties: {a: {type: string}, b: {type: string}}
      oneOf: [{required: [a]}, {required: [b]}]
    Holder:
      required: [ghost]
      properties:
        pet: {$ref: "#/components/schemas/Pet"}
        payment: {$ref: "#/components/schemas/Payment"}
        maybe: {nullable: true, allOf: [{$ref: "#/components/schemas/EitherKey"}]}
        lives: {$ref: "#/components/schemas/Cat/allOf/1/properties/lives"}
        entries: {type: array, items: {properties: {key: {type: string}}}}
        json: {$ref: "#/components/schemas/Json"}
        tree: {$ref: "#/components/schemas/Tree"}
        nothing: {enum: [null]}
        mixed: {enum: [1, a, 2.5, null]}
        flag: {enum: [true]}
        odd: {type: decimal}
        pair: {type: array, items: [{type: string}, {type: integer}]}
        holes: {type: array, items: {type: string, nullable: true}}
