# As swag and Springfox write it.
swagger: "2.0"
info: { title: Ferries, version: "1" }
host: ferries.invalid
basePath: /api
consumes: [application/json]
produces: ["application/json; v=3"]
security: [{ Key: [] }]
securityDefinitions:
  Key: { type: apiKey, in: header, name: X-Ferry-Key }
parameters:
  vessel: { name: vessel, in: body, required: true, schema: { $ref: "#/definitions/Vessel" } }
paths:
  /sailings/{port}:
    get:
      operationId: sailings
      parameters:
        - { name: port, in: path, required: true, type: string }
        - { name: X-Ferry-Key, in: header, required: true, type: string }
        - { name: seats, in: query, type: integer, minimum: 1 }
        - { name: days, in: query, type: array, items: &text { type: string } }
        - { name: decks, in: query, type: array, items: *text, collectionFormat: multi }
        - { name: tabs, in: query, type: array, items: *text, collectionFormat: tsv }
      responses:
        200: { description: Some, schema: { $ref: "#/definitions/Gone" }, headers: { X-Tide: *text } }
  /vessels:
    post:
      operationId: addVessel
      parameters: [{ $ref: "#/parameters/vessel" }]
  /bookings:
    post:
      operationId: book
      consumes: [application/x-www-form-urlencoded]
      parameters:
        - { name: name, in: formData, required: true, type: string }
        - { name: pets, in: formData, type: array, items: *text }
    put:
      operationId: permit
      parameters:
        - { name: permit, in: formData, required: true, type: file }
        - { name: holder, in: formData, type: string }
definitions:
  Vessel:
    type: object
    discriminator: class
    required: [class]
    properties: { class: *text, captain: { type: string, x-nullable: true } }
  Catamaran:
    allOf: [{ $ref: "#/definitions/Vessel" }, { properties: { knots: { type: integer } } }]
