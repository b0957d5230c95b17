# One operation for each way in which a value can travel.
openapi: 3.0.3
info: { title: Requests, version: "1" }
servers:
  - url: https://requests.invalid
security: [{ inQuery: [] }, { inHeader: [] }, { inCookie: [] }]
x-shapes:
  list: &list { type: array, items: { type: string } }
  color: &color
    type: object
    properties: { R: { type: integer }, G: { type: integer } }
  text: &text { type: string }
paths:
  /items/{id}:
    parameters:
      - { name: id, in: path, required: true, schema: *text }
    get:
      operationId: getItem
      summary: One item.
      tags: [Items and things, other]
      parameters:
        - { name: q, in: query, schema: *text }
        - { name: limit, in: query, schema: { type: integer, default: 10, minimum: 0, exclusiveMinimum: true } }
        - { name: filter, in: query, schema: { type: object } }
        - { name: "since<", in: query, schema: *text }
        - { name: key, in: query, schema: *text }
        - { name: X-Key, in: header, schema: *text }
        - { name: X-Trace, in: header, schema: *text }
        - { name: authorization, in: header, schema: *text }
        - { name: Content-Length, in: header, schema: *text }
        - { name: Host, in: header, schema: *text }
        - { name: Transfer-Encoding, in: header, schema: *text }
        - { name: session, in: cookie, schema: *text }
      responses:
        200:
          description: The item.
          content: { application/xml: {}, application/json: {} }
    patch:
      operationId: editItem
      tags: [Items and things]
      parameters:
        - { name: note, in: query, schema: *text }
        - { name: note, in: header, schema: *text }
      requestBody:
        required: true
        content:
          application/xml: { schema: { $ref: "#/components/schemas/Item" } }
          application/merge-patch+json: { schema: { $ref: "#/components/schemas/Item" } }
    delete:
      operationId: deleteItem
      tags: [Items and things]
  /styles/{simple}/{label}/{matrix}/{fields}:
    get:
      operationId: styles
      parameters:
        - { name: simple, in: path, schema: *list }
        - { name: label, in: path, style: label, explode: true, schema: *list }
        - { name: matrix, in: path, style: matrix, explode: true, schema: *list }
        - { name: fields, in: path, style: matrix, schema: *color }
        - { name: form, in: query, schema: *list }
        - { name: commas, in: query, explode: false, schema: *list }
        - { name: spaces, in: query, style: spaceDelimited, schema: *list }
        - { name: pipes, in: query, style: pipeDelimited, schema: *list }
        - { name: spread, in: query, schema: *color }
        - { name: more, in: query, schema: { type: object } }
        - { name: deep, in: query, style: deepObject, explode: true, schema: { type: object } }
        - { name: json, in: query, content: { application/json: { schema: *color } } }
        - { name: X-List, in: header, schema: *list }
        - { name: X-Color, in: header, explode: true, schema: *color }
  /form:
    post:
      operationId: form
      requestBody:
        required: false
        content:
          application/x-www-form-urlencoded:
            schema:
              required: [to]
              properties: { to: *text, tags: *list, color: *color, deep: *color }
            encoding:
              deep: { style: deepObject, explode: true }
  /upload:
    post:
      operationId: upload
      requestBody:
        content:
          multipart/form-data:
            schema:
              properties:
                { title: *text, color: *color, file: &file { type: string, format: binary }, scan: *file }
              additionalProperties: *text
            encoding:
              file: { contentType: text/csv }
    put:
      operationId: bytes
      requestBody:
        required: true
        content: { application/octet-stream: {}, image/*: {} }
  /list:
    post:
      operationId: list
      requestBody:
        content: { application/json: { schema: *list } }
    put:
      operationId: open
      requestBody:
        content:
          application/json:
            schema: { properties: { name: *text }, additionalProperties: { type: integer } }
  /pets:
    post:
      operationId: addPet
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - { required: [kind], properties: { kind: { enum: [cat] }, lives: { type: integer } } }
                - { required: [kind], properties: { kind: { enum: [dog] }, barks: { type: boolean } } }
  /answer/{how}:
    get:
      operationId: answer
components:
  securitySchemes:
    inQuery: { type: apiKey, in: query, name: key }
    inHeader: { type: apiKey, in: header, name: x-key }
    inCookie: { type: apiKey, in: cookie, name: session }
  schemas:
    Item:
      type: object
      required: [created]
      properties:
        id: *text
        note: { type: string, nullable: true }
        size: { type: number }
        created: { type: string, readOnly: true }
        parent: { $ref: "#/components/schemas/Item" }
        owner:
          type: object
          properties:
            name: { type: string, nullable: true }
            age: { type: integer }
