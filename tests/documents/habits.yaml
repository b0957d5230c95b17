# One operation for each habit of the generators, and for what 3.1 and 3.2 have added.
openapi: 3.2.0
info: { title: Observatory, version: "1" }
servers: [{ url: "https://sky.invalid/{version}", variables: { version: { default: v4 } } }]
security: [{ Pass: [] }]
x-shapes:
  text: &text { type: string }
  list: &list { type: array, items: *text }
  file: &file { type: string, format: binary }
paths:
  /instruments:
    post:
      operationId: untagged
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - { properties: { name: *text, mirror: { type: number } } }
                - { properties: { name: *text, band: *text } }
                - { properties: { name: *text, band: *text, cooled: { type: boolean } } }
    put:
      operationId: subtypes
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Body" } } }
    patch:
      operationId: subtype
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Comet" } } }
  /passes:
    get:
      operationId: usesKey
      parameters: [&pass { name: pass, in: query, required: true, schema: *text }]
    delete:
      operationId: namesake
      security: []
      parameters: [*pass]
  /logs:
    get:
      operationId: findLogs
      parameters: &filters
        - { name: nights, in: query, schema: *list }
        - { name: domes, in: query, explode: false, schema: *list }
        - { name: where, in: query, style: deepObject, schema: { type: object } }
        - { name: near, in: query, schema: { properties: { star: *text } } }
        - { name: by, in: query, allowEmptyValue: true, schema: *text }
        - { name: note, in: query, schema: *text }
      requestBody:
        content: { application/json: { schema: { required: [limit], properties: { limit: { type: integer } } } } }
      responses:
        200:
          description: A page
          headers: { X-Cursor: { schema: *text }, Set-Cookie: { schema: *text } }
          content: { "application/json; api-version=7": {} }
        default: { description: Not so, content: { application/json: {} } }
    delete:
      operationId: dropLogs
      parameters: *filters
      responses: { 302: { description: Dropped } }
    post:
      operationId: searchLogs
      parameters: *filters
    query:
      operationId: queryLogs
      parameters:
        - name: all
          in: querystring
          content: { application/x-www-form-urlencoded: { schema: { properties: { dome: *text } } } }
      requestBody: { content: { text/plain: { schema: *text } } }
    additionalOperations:
      PURGE: { operationId: purgeLogs }
  /plates:
    get:
      operationId: download
      responses:
        200: { description: A table, content: { text/csv: {} } }
        302: { description: A signed link }
        default: { description: Not so, content: { application/problem+json: {} } }
    post:
      operationId: upload
      requestBody:
        content:
          multipart/form-data:
            schema:
              properties:
                plate: {}
                darks: { type: array, items: {} }
                table: { type: string, contentMediaType: text/csv }
                flat: { anyOf: [*file, { type: string, format: uri }] }
                labels: *list
            encoding:
              plate: { contentType: "image/png, image/jpeg" }
              darks: { contentType: text/tab-separated-values }
    put:
      operationId: eitherUpload
      requestBody:
        required: true
        content:
          application/json: { schema: &either { $ref: "#/components/schemas/Source" } }
          multipart/form-data: { schema: *either }
    patch:
      operationId: resume
      parameters:
        - { name: Content-Range, in: header, required: true, schema: *text }
        - { name: site, in: cookie, required: true, schema: *text }
        - { name: seat, in: cookie, schema: *text }
      requestBody: { content: { application/octet-stream: {} } }
  /charts/{chart}:
    get:
      operationId: reserved
      parameters:
        - { name: chart, in: path, required: true, allowReserved: true, schema: *text }
        - { name: back, in: query, allowReserved: true, schema: *text }
  /domes/:dome/slits/<int:slit>/{night:\d{8}}:
    delete:
      operationId: routed
      parameters:
        - { name: dome, in: path, required: true, schema: *text }
        - { name: slit, in: path, required: true, schema: { type: integer } }
  /seeing:
    servers: [{ url: "https://sky.invalid/beta/" }]
    get: { operationId: nearby }
    put: { operationId: elsewhere, servers: [{ url: "https://uploads.invalid/v1" }] }
  /tenants:
    get:
      operationId: versioned
      parameters:
        - { name: api-version, in: query, required: true, schema: *text }
        - { name: X-Tenant, in: header, required: true, schema: *text }
components:
  securitySchemes:
    Pass: { type: apiKey, in: query, name: pass }
  schemas:
    Body:
      type: object
      properties: { kind: *text, name: *text }
      discriminator: { propertyName: kind, mapping: { icy: Comet, gas: "#/components/schemas/Giant" } }
    Comet:
      allOf: [{ $ref: "#/components/schemas/Body" }, { required: [period], properties: { period: { type: number } } }]
    Giant:
      allOf: [{ $ref: "#/components/schemas/Body" }, { properties: { rings: { type: boolean } } }]
    Source:
      oneOf:
        - { required: [scan], properties: { scan: *file, title: *text } }
        - { required: [url], properties: { url: *text, title: *text } }
