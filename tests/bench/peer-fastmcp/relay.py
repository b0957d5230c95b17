"""Calls `echo` of the same child through our mount and through FastMCP's proxy, in turns.

It takes the folder of our programs. With a second argument, it is FastMCP's proxy itself.
"""

import json
import os
import statistics
import subprocess
import sys
import time

CHILD = f"{sys.argv[1]}/subject"
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def proxy():
    from fastmcp.client.transports import StdioTransport
    from fastmcp.server import create_proxy

    create_proxy(StdioTransport(CHILD, [], env={"ITEMS": "100", "RUST_LOG": "off"})).run(show_banner=False)


def cost(server, text, count):
    """The CPU seconds of each call in the relaying process alone. One is sent at a time."""
    params = {"name": "echo", "arguments": {"text": text}, "_meta": META}
    # The id of a process's CPU clock, as clock_getcpuclockid(3) makes it.
    clock = ~server.pid << 3 | 2
    before = time.clock_gettime(clock)
    for id in range(count):
        request = {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}
        server.stdin.write(json.dumps(request).encode() + b"\n")
        server.stdin.flush()
        reply = json.loads(server.stdout.readline())
        assert reply["result"]["content"][0]["text"] == text, str(reply)[:300]
    return (time.clock_gettime(clock) - before) / count


def compare():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    environment = os.environ | {"REMOTE": CHILD, "RUST_LOG": "off", "FASTMCP_CHECK_FOR_UPDATES": "off"}
    commands = [f"{sys.argv[1]}/relay"], [sys.executable, __file__, sys.argv[1], "proxy"]
    ours, theirs = (subprocess.Popen(command, env=environment, **pipes) for command in commands)
    with ours, theirs:
        for name, text, count in [("a small call", "hello", 100), ("1 MiB each way", "x" * 2**20, 3)]:
            rounds = [[cost(server, text, count) for server in (ours, theirs)] for _ in range(12)][1:]
            times = [statistics.median(each) * 1e6 for each in zip(*rounds)]
            ratio = statistics.median(theirs / ours for ours, theirs in rounds)
            print(f"{name}: {times[0]:.0f} µs against {times[1]:.0f} µs, or 1/{ratio:.0f}")


proxy() if len(sys.argv) > 2 else compare()
