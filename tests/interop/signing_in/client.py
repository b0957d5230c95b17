"""The official Python client signs in, calls as the user, refreshes, and steps up.

It takes the server's URL, the tool that asks the provider, and perhaps a metadata document's URL.
"""

import asyncio
import sys
import time
from unittest import mock
from urllib.parse import parse_qsl, urlsplit

import httpx2
from browser import Browser
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client


def end_if_failed(visit):
    """The client would wait for a browser that never comes back."""
    if visit.exception():
        sys.exit(repr(visit.exception()))


async def main(url, tool, document=None):
    browser, authorizations, grants, visits = Browser(), [], [], []

    def visit(start):
        authorization, _ = browser.step(start)
        authorizations.append(dict(parse_qsl(urlsplit(authorization).query)))
        back = authorizations[-1]["redirect_uri"]
        browser.load(browser.follow(authorization, until=lambda url: url.startswith(back)))

    async def open_url(start):
        visits.append(asyncio.create_task(asyncio.to_thread(visit, start)))
        visits[-1].add_done_callback(end_if_failed)

    async def note(request):
        if request.url.path == "/oauth/token":
            grants.append(dict(parse_qsl(request.content.decode()))["grant_type"])

    auth = BrowserAuth(
        "Python",
        client_metadata_url=document,
        open_url=open_url,
        http_client_factory=lambda: httpx2.AsyncClient(event_hooks={"request": [note]}),
    )
    async with httpx2.AsyncClient(auth=auth, timeout=60) as http:
        async with Client(streamable_http_client(url, http_client=http)) as client:

            async def call(name):
                result = await client.call_tool(name, {})
                assert not result.is_error, result
                return result.content[0].text

            assert "ada" in await call(tool)
            assert (await call("whoami")).endswith("[notes:read]")
            with mock.patch("time.time", return_value=time.time() + 3600):
                assert "ada" in await call(tool)
            assert await call("write") == "written"
    await asyncio.gather(*visits)
    assert grants == ["authorization_code", "refresh_token", "authorization_code"], grants
    assert all((each["client_id"] == document) == bool(document) for each in authorizations)


asyncio.run(asyncio.wait_for(main(*sys.argv[1:]), 100))
