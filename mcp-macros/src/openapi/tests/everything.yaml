x-is: Root
openapi: 3.2.0
servers:
  - { x-is: Server, url: "/{v}", variables: { v: { x-is: ServerVariable, default: one } } }
security: [{ Key: [] }]
components:
  securitySchemes:
    Key: { x-is: SecurityScheme, name: key, in: query }
  schemas:
    A: { properties: { a: {} } }
    B: { properties: { b: {} } }
x-schema: { x-is: Schema, $anchor: it, type: boolean }
x-path: { get: {} }
paths:
  /referred: { x-is: PathItem, $ref: "#/x-path" }
  /methods:
    x-is: PathItem
    summary: Short.
    description: Long.
    servers: [{ url: /two }]
    parameters: [{ name: key, in: query }, { name: shared, in: query }]
    get: {}
    put: {}
    post: {}
    delete: {}
    options: {}
    head: {}
    patch: {}
    trace: {}
    query: {}
    additionalOperations: { COPY: {} }
  /operation:
    post:
      x-is: Operation
      operationId: id
      summary: Short.
      description: Long.
      deprecated: true
      tags: [tag]
      security: []
      servers: [{ url: /three }]
      parameters:
        - { name: key, in: query }
        - x-is: Parameter
          name: one
          in: query
          description: Words.
          required: true
          deprecated: true
          allowEmptyValue: true
          allowReserved: true
          style: pipeDelimited
          explode: true
          example: [1]
          schema: { type: array }
        - { x-is: Parameter, name: two, in: query, examples: { a: { value: 2 } }, content: { application/json: {} } }
      responses:
        "200": { x-is: Response, headers: { X-One: {} }, content: { text/csv: {} } }
      requestBody:
        x-is: RequestBody
        description: Words.
        required: true
        content:
          multipart/form-data:
            x-is: MediaType
            example: { list: [1] }
            schema: { properties: { list: { type: array }, text: { type: string } } }
            encoding:
              list: { x-is: Encoding, style: pipeDelimited, explode: true }
              text: { x-is: Encoding, contentType: text/html, headers: { X-Sum: {} } }
    put:
      requestBody:
        content:
          application/json:
            x-is: MediaType
            examples: { a: { dataValue: { any: 1 } } }
            schema:
              properties:
                any: { x-is: Schema, description: Words., deprecated: true, default: 1 }
                anchored: { x-is: Schema, $ref: "#it" }
                bounded: { x-is: Schema, type: integer, minimum: 1, maximum: 9, multipleOf: 2, example: 4 }
                open: { x-is: Schema, type: number, exclusiveMinimum: 1, exclusiveMaximum: 9, nullable: true }
                text: { x-is: Schema, type: string, minLength: 1, maxLength: 9, pattern: a, format: uri, examples: [a] }
                encoded: { x-is: Schema, contentEncoding: base32, contentMediaType: image/png }
                list: { x-is: Schema, items: { enum: [1] }, minItems: 1, maxItems: 9, uniqueItems: true }
                map: { x-is: Schema, type: object, minProperties: 1, maxProperties: 9, additionalProperties: { type: string } }
                object: { x-is: Schema, properties: { a: {} }, required: [a], unevaluatedProperties: true }
                made: { x-is: Schema, readOnly: true }
                parts: { x-is: Schema, allOf: [{ type: string }] }
                choice: { x-is: Schema, enum: [a] }
                either: { x-is: Schema, oneOf: [{ type: string }, { type: integer }] }
                some: { x-is: Schema, anyOf: [{ x-is: Schema, title: One, const: 1 }, { const: 2 }] }
                tagged:
                  x-is: Schema
                  oneOf: [{ $ref: "#/components/schemas/A" }, { $ref: "#/components/schemas/B" }]
                  discriminator: { x-is: Discriminator, propertyName: tag, mapping: { a: A }, defaultMapping: B }
