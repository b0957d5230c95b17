openapi: 3.1.0
info: { title: A provider's API, version: "1" }
paths:
  /api/v3/user:
    get:
      operationId: github_user
      summary: The user, at GitHub.
      responses: { "200": { description: The user. } }
  /me:
    get:
      operationId: oidc_user
      summary: The user, at oidc-provider.
      responses: { "200": { description: The user. } }
