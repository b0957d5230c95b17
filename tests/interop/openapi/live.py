"""`live.py documents` writes what the two apps generate. `live.py` drives them through the tools
that are made of that, and checks each step in the app's own data."""

import base64
import json
import logging
import os
import re
import socket
import subprocess
import sys
import unittest
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import with_django as library
import with_fastapi as zoo

SCRATCH = Path(os.environ["SCRATCH"])
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
ENCODED = base64.b64encode(PNG).decode()


def setUpModule():
    global server
    logging.disable(logging.WARNING)
    environment = {"RUST_LOG": "warn"}
    for name, app in {"ZOO": zoo, "LIBRARY": library}.items():
        listener = socket.create_server(("127.0.0.1", 0))
        environment[name] = f"http://127.0.0.1:{listener.getsockname()[1]}"
        app.serve(listener)
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    server = subprocess.Popen([SCRATCH / "live"], env=environment, text=True, **pipes)
    unittest.addModuleCleanup(server.communicate)


def attempt(tool, **arguments):
    params = {"name": tool, "arguments": arguments, "_meta": META}
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}), file=server.stdin, flush=True)
    reply = json.loads(server.stdout.readline())
    assert "result" in reply, reply
    return reply["result"]


def call(tool, **arguments):
    result = attempt(tool, **arguments)
    assert not result.get("isError"), result
    return result["content"]


def header(content, name):
    found = re.search(f"^{name}: (.*)$", content[-1]["text"], re.MULTILINE)
    return found and found[1]


def parameter(url, name):
    return parse_qs(urlsplit(url).query)[name][0]


class FastApi(unittest.TestCase):
    def setUp(self):
        zoo.animals.clear()
        zoo.revisions.clear()
        for name in "ABCDE":
            call("add", body={"kind": "fish", "name": name})

    def test_creates_the_second_variant(self):
        made = call("add", body={"kind": "bird", "name": "Kea", "wingspan": 0.9})
        self.assertEqual(header(made, "Location"), "/animals/5")
        self.assertEqual(zoo.animals[5], zoo.Bird(kind="bird", name="Kea", wingspan=0.9))

    def test_pages_by_the_link_header(self):
        names, cursor = [], {}
        for _ in range(3):
            page = call("page", **cursor)
            names += json.loads(page[0]["text"])
            link = header(page, "Link")
            cursor = link and {"after": parameter(link[1 : link.index(">")], "after")}
        self.assertEqual((names, cursor), ([animal.name for animal in zoo.animals], None))

    def test_uploads_and_downloads(self):
        call("upload", file=ENCODED, file__filename="kea.png", caption="Süd", more=[ENCODED, ENCODED])
        self.assertEqual(zoo.files, dict.fromkeys(["kea.png", "more-1.png", "more-2.png"], (PNG, "image/png", "Süd")))
        self.assertEqual(call("download", name="kea.png"), [{"type": "image", "mimeType": "image/png", "data": ENCODED}])

    def test_updates_with_if_match(self):
        condition = {"if-match": header(call("read", number=1), "ETag")}
        call("rename", number=1, name="Dory", **condition)
        self.assertIn("412", attempt("rename", number=1, name="Late", **condition)["content"][0]["text"])
        self.assertEqual(zoo.animals[1].name, "Dory")

    def test_reaches_version_2(self):
        call("census")
        self.assertEqual(zoo.censuses, [2])


class DjangoRest(unittest.TestCase):
    def setUp(self):
        library.Work.objects.all().delete()
        self.works = [library.Work.objects.create(kind="book", title=title) for title in "ABCDE"]
        self.work = self.works[0]

    def test_creates_the_second_variant_in_version_2(self):
        call("works_create", body={"kind": "film", "title": "M", "minutes": 117})
        made = library.Work.objects.get(title="M")
        self.assertEqual((made.kind, made.minutes, made.added_in_version), ("film", 117, "2"))

    def test_pages_by_cursor(self):
        titles, cursor = [], {}
        for _ in range(3):
            page = json.loads(call("works_list", **cursor)[0]["text"])
            titles += [work["title"] for work in page["results"]]
            cursor = page["next"] and {"cursor": parameter(page["next"], "cursor")}
        self.assertEqual((titles, cursor), ([work.title for work in self.works], None))

    def test_uploads_and_downloads(self):
        call("works_cover_update", id=self.work.id, cover=ENCODED, cover__filename="front.png")
        self.work.refresh_from_db()
        self.assertEqual((self.work.cover.name, Path(self.work.cover.path).read_bytes()), ("front.png", PNG))
        self.assertEqual(call("works_cover_retrieve", id=self.work.id)[0]["data"], ENCODED)

    def test_updates_with_if_match(self):
        condition = {"id": self.work.id, "If-Match": header(call("works_retrieve", id=self.work.id), "ETag")}
        call("works_partial_update", title="Emma", **condition)
        self.assertIn("412", attempt("works_partial_update", title="Late", **condition)["content"][0]["text"])
        self.work.refresh_from_db()
        self.assertEqual(self.work.title, "Emma")


if sys.argv[1:] == ["documents"]:
    for name, app in {"fastapi": zoo, "django": library}.items():
        (SCRATCH / f"{name}.json").write_text(json.dumps(app.document()))
else:
    unittest.main(verbosity=2)
