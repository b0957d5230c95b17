"""A browser whose user says yes to everything, and the least of an OAuth client."""

import base64
import hashlib
import http.client
import json
import re
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

REDIRECT = "http://127.0.0.1/callback"
VERIFIER = "a-verifier-of-at-least-forty-three-characters"


class Browser:
    def __init__(self):
        self.cookies = {}

    def load(self, url, body=None):
        parts = urlsplit(url)
        headers = {"Cookie": "; ".join(self.cookies.values()), "Content-Type": "application/x-www-form-urlencoded"}
        connection = http.client.HTTPConnection(parts.netloc, timeout=60)
        try:
            connection.request("POST" if body else "GET", parts._replace(scheme="", netloc="").geturl(), body, headers)
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        for cookie in response.headers.get_all("Set-Cookie", []):
            self.cookies[cookie.split("=")[0]] = cookie.split(";")[0]
        return SimpleNamespace(status=response.status, location=response.getheader("Location"), text=text)

    def step(self, url, body=None):
        """Loads a page, and gives the next request: its redirect, or its form."""
        page = self.load(url, body)
        if page.location:
            return urljoin(url, page.location), None
        action = re.search(r'action="([^"]+)"', page.text)
        assert action, f"{page.status} at {url}: {page.text}"
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text))
        return urljoin(url, action[1]), urlencode(hidden | {"decision": "allow", "login": "ada", "password": "any"})

    def follow(self, url, body=None, *, until):
        """Goes on until the next request is one that `until` accepts, and gives its URL."""
        for _ in range(20):
            if until(url):
                return url
            url, body = self.step(url, body)
        raise AssertionError("the user is never sent back")


class OAuthClient:
    def __init__(self, origin):
        self.origin, self.browser = origin, Browser()
        registered = self.browser.load(f"{origin}/oauth/register", json.dumps({"redirect_uris": [REDIRECT]}))
        self.id = json.loads(registered.text)["client_id"]

    def authorization_url(self):
        challenge = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).rstrip(b"=")
        query = {"response_type": "code", "client_id": self.id, "code_challenge": challenge}
        return f"{self.origin}/oauth/authorize?{urlencode(query)}&code_challenge_method=S256"

    def token(self, origin=None, **form):
        page = Browser().load(f"{origin or self.origin}/oauth/token", urlencode(form | {"client_id": self.id}))
        return json.loads(page.text)

    def redeem(self, answer_url):
        code = dict(parse_qsl(urlsplit(answer_url).query))["code"]
        return self.token(grant_type="authorization_code", code=code, code_verifier=VERIFIER)

    def sign_in(self):
        return self.redeem(self.browser.follow(self.authorization_url(), until=lambda url: url.startswith(REDIRECT)))

    def refresh(self, tokens, origin=None):
        return self.token(origin, grant_type="refresh_token", refresh_token=tokens["refresh_token"])
