# As FastAPI and Django REST write it: `security` on each operation, and one schema in every format.
openapi: 3.1.0
info: { title: Choir, version: "1" }
servers: [{ url: "https://choir.invalid/api/v1" }, { url: "https://choir.invalid/api/v2" }]
x-shapes:
  text: &text { type: string }
paths:
  /singers:
    patch:
      operationId: editSinger
      security: [{ Key: [] }]
      requestBody:
        content:
          application/json: &singer { schema: { $ref: "#/components/schemas/Singer" } }
          application/x-www-form-urlencoded: *singer
          multipart/form-data: *singer
    post:
      operationId: audition
      parameters:
        - { name: Accept, in: header, required: true, schema: { enum: [application/vnd.choir.v3+json] } }
        - { name: content-type, in: header, schema: { default: application/vnd.choir.v3+json } }
      requestBody:
        content:
          application/json:
            schema: { anyOf: [{ required: [piece], properties: { piece: *text } }, { type: "null" }] }
      responses: { 200: { description: Heard, content: { application/json: {} } } }
  /songs:
    delete:
      operationId: dropSongs
      parameters: [{ name: key, in: query, required: true, schema: *text }]
    get: { operationId: onlyNew, servers: [{ url: "https://choir.invalid/api/v2" }] }
    put: { operationId: outside, servers: [{ url: /v1 }] }
components:
  securitySchemes:
    Key: { type: apiKey, in: query, name: key }
  schemas:
    Singer:
      type: object
      properties:
        login: { type: string, pattern: '^[\w.@+-]+$' }
        portrait: { type: [string, "null"], format: binary }
        demo: { type: string, format: binary }
        voice: { type: [string, "null"], enum: [alto, bass] }
        home: { type: object, properties: { city: *text } }
        parts: { type: array, items: *text }
        extra: {}
