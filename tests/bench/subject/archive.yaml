openapi: 3.1.0
info: { title: Archive, version: "1" }
paths:
  /dump:
    get:
      operationId: dump
      summary: Gives the whole archive.
      responses:
        "200": { description: The archive. }
