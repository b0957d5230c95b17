"""A provider with GitHub's habits, whose one user is always signed in.

As a program it takes a port and the server's URL, prints that server's settings, and serves until its
input ends.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

APP, SECRET = "the-app", "the-secret"
TOKEN, USER = "/login/oauth/access_token", "/api/v3/user"
API = {
    USER: {"id": 1815, "login": "ada"},
    f"{USER}/memberships/orgs/acme": {"state": "active"},
    f"{USER}/repos": [{"full_name": "acme/website"}],
}


class GitHub(ThreadingHTTPServer):
    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.issued, self.visits = 0, []
        self.access = self.refresh = None
        # By path: what to do, once, in place of serving a request or before its answer goes.
        self.instead, self.after = {}, {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def settings(self, resource):
        return {
            "MCP_LOGIN_PROVIDER": "github",
            "MCP_LOGIN_PROVIDER_URL": self.url,
            "MCP_LOGIN_CLIENT_ID": APP,
            "MCP_LOGIN_CLIENT_SECRET": SECRET,
            "MCP_LOGIN_ALLOW": "user:ada",
            "MCP_OAUTH_RESOURCE": resource,
        }

    def token(self, form):
        if (form["client_id"], form["client_secret"]) != (APP, SECRET):
            return {"error": "incorrect_client_credentials"}
        if form["grant_type"] == "refresh_token" and form["refresh_token"] != self.refresh:
            return {"error": "bad_refresh_token"}
        self.issued += 1
        self.access, self.refresh = f"ghu_{self.issued}", f"ghr_{self.issued}"
        return {"access_token": self.access, "refresh_token": self.refresh, "expires_in": 28800, "scope": ""}

    def handle_error(self, *_):
        """A replica that is killed leaves its connection broken."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(*_)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        github, url = self.server, urlsplit(self.path)
        github.visits.append(url.path)
        given = dict(parse_qsl(url.query or self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()))
        if action := github.instead.pop(url.path, None):
            return action()
        status, headers, body = 200, {}, {}
        if url.path == "/login/oauth/authorize":
            back = urlencode({"code": "the-code", "state": given["state"]})
            status, headers = 302, {"Location": f"{given['redirect_uri']}?{back}"}
        elif url.path == TOKEN:
            body = github.token(given)
        elif not self.headers["User-Agent"]:
            status = 403
        elif url.path in API and self.headers["Authorization"] == f"Bearer {github.access}":
            body = API[url.path]
        else:
            status = 401
        github.after.pop(url.path, lambda: None)()
        is_form = url.path == TOKEN and self.headers["Accept"] != "application/json"
        text = (urlencode if is_form else json.dumps)(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(text), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    do_POST = do_GET

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    print(json.dumps(GitHub(int(sys.argv[1])).settings(sys.argv[2])), flush=True)
    sys.stdin.read()
