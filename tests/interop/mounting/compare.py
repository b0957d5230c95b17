"""The official Python client, in each era, gets through a mount what it gets from a server directly."""

import os

import anyio
from mcp import Client, StdioServerParameters, types

BIN, CACHE, SCRATCH = (os.environ[name] for name in ("BIN", "CACHE", "SCRATCH"))
STAMPS = {"meta", "result_type", "ttl_ms", "cache_scope"}

ADD = [lambda it: it.call_tool("add", {"a": 1, "b": 2}), lambda it: it.get_prompt("review", {"code": "é"})]
SERVERS = {
    "Python 2.4.1": (
        [f"{CACHE}/python-current/bin/python", f"{SCRATCH}/server.py"],
        [*ADD, lambda it: it.call_tool("fail"), lambda it: it.read_resource("greeting://people/ada")],
    ),
    "TypeScript 2.6.0": (["node", f"{SCRATCH}/server.mjs"], [*ADD, lambda it: it.read_resource("docs://readme")]),
    "server-everything": (
        ["node", f"{SCRATCH}/node_modules/@modelcontextprotocol/server-everything/dist/index.js"],
        [
            lambda it: it.call_tool("get-tiny-image"),
            lambda it: it.call_tool("get-structured-content", {"location": "Chicago"}),
            lambda it: it.call_tool("trigger-elicitation-request"),
            lambda it: it.get_prompt("args-prompt", {"city": "Oslo"}),
        ],
    ),
}
LISTS = [Client.list_prompts, Client.list_resources, Client.list_resource_templates]


async def answer(*_):
    return types.ElicitResult(action="accept", content={"name": "Ada"})


async def results(server, mode, steps):
    with anyio.fail_after(120):
        async with Client(server, mode=mode, elicitation_callback=answer) as client:
            return client.protocol_version, [(await step(client)).model_dump(exclude=STAMPS) for step in steps]


async def main():
    for name, (words, own) in SERVERS.items():
        steps = LISTS + own
        _, direct = await results(StdioServerParameters(command=words[0], args=words[1:]), "legacy", steps)
        relay = StdioServerParameters(command=f"{BIN}/relay", env={"REMOTE": "\n".join(words)})
        for mode, revision in [("legacy", "2025-11-25"), ("auto", "2026-07-28")]:
            mounted = await results(relay, mode, steps)
            assert mounted == (revision, direct), (mounted, direct)
            print(f"ok  {name} through a mount, for Python's client of {revision}: {len(steps)} results")


anyio.run(main)
