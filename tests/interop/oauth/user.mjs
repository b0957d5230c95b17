// What a host gives the SDK for a login: a place to keep things, and a user with a browser.

import assert from "node:assert/strict";

/** Nothing listens there: the browser stops at the redirect. */
const CALLBACK = "http://127.0.0.1/callback";
const MOST_PAGES = 20;

/** The SDK's `OAuthClientProvider`. It knows no issuer, client id or scope. */
export class User {
  redirectUrl = CALLBACK;
  clientMetadata = {
    client_name: "interop",
    redirect_uris: [CALLBACK],
    grant_types: ["authorization_code"],
    response_types: ["code"],
    token_endpoint_auth_method: "none",
  };
  /** Each address that the client has sent the user to. */
  sentTo = [];
  #saved = {};
  #cookies = new Map();

  constructor(name) {
    this.name = name;
  }

  clientInformation = () => this.#saved.client;
  saveClientInformation = (client) => void (this.#saved.client = client);
  tokens = () => this.#saved.tokens;
  saveTokens = (tokens) => void (this.#saved.tokens = tokens);
  codeVerifier = () => this.#saved.verifier;
  saveCodeVerifier = (verifier) => void (this.#saved.verifier = verifier);
  redirectToAuthorization = (url) => void this.sentTo.push(url);

  /** Goes to the latest address, and gives the authorization code. */
  async approve() {
    const answer = await this.visit(this.sentTo.at(-1), CALLBACK);
    assert.ok(answer.searchParams.has("code"), answer.search);
    return answer.searchParams.get("code");
  }

  /** Says yes on each page from `url` on, and gives the address at `callback` that this leads to. */
  async visit(url, callback) {
    let form;
    for (let pages = 0; pages < MOST_PAGES; pages++) {
      if (url.href.startsWith(callback)) return url;
      const response = await this.#load(url, form);
      const page = await response.text();
      const hidden = page.match(/type="hidden" name="(\w+)" value="([^"]+)"/);
      const next = response.headers.get("location") ?? page.match(/action="([^"]+)"/)?.[1];
      assert.ok(next, `${response.status} at ${url}: ${page}`);
      url = new URL(next, url);
      form = hidden && new URLSearchParams({ [hidden[1]]: hidden[2], login: this.name, password: "any", decision: "allow" });
    }
    assert.fail("the issuer never sent the user back");
  }

  async #load(url, form) {
    const headers = { cookie: [...this.#cookies.values()].join("; ") };
    const method = form ? "POST" : "GET";
    const response = await fetch(url, { method, headers, body: form, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) {
      this.#cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    }
    return response;
  }
}
