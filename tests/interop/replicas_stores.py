"""What the manual says of the store's versions, grants and failover, on Valkey and on Redis 6.2."""

import contextlib
import os
import socket
import threading
import time

from replicas_client import Session, Stateless, page
from replicas_cluster import PASSWORD, Deployment, eventually, free_port, from_manual


class Address:
    """Leads each new connection to the primary of the moment, and leaves the old ones open."""

    def __init__(self, primary):
        self.primary, self.listener = primary, socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                far = socket.create_connection(("127.0.0.1", self.primary))
                for ends in [(near, far), (far, near)]:
                    threading.Thread(target=self.carry, args=ends, daemon=True).start()

    @staticmethod
    def carry(source, sink):
        with contextlib.suppress(OSError), source:
            while data := source.recv(65536):
                sink.sendall(data)


class Valkey(Deployment):
    def user(self, grants):
        self.assertEqual(self.valkey("ACL", "SETUSER", "mcp", "resetchannels", *grants), "OK")
        return f"redis://mcp:{PASSWORD}@127.0.0.1:{self.store.port}/1"

    def grants(self):
        return from_manual("text", {"ACL SETUSER mcp ": "", "PASSWORD": PASSWORD}).split()

    def test_the_grants_in_the_manual_are_enough(self):
        (a, b), client = self.pair(MCP_STORE_URL=self.user(self.grants())), Stateless()
        client.await_store(a, b)
        stream = client.listen(b, resourceSubscriptions=[page("news")])
        client.call(a, "edit", names=["news"]).result()
        self.assertEqual(stream.updated(), page("news"))
        task = client.start(a, "repeatable", self.folder)
        self.assertEqual(client.outcome(b, task), "begun by a, ended by a, for ada")
        session = Session(a)
        session.request(a, "logging/setLevel", level="debug").result()
        self.assertIn("debug", session.logs(b))
        self.assertEqual(session.http(b, "DELETE").status // 100, 2)
        self.assertEqual(self.valkey("ACL", "LOG"), "")

    def test_a_missing_channel_grant_is_named_in_the_log(self):
        grants = [grant for grant in self.grants() if not grant.startswith("&")]
        a = self.replica("a", MCP_STORE_URL=self.user(grants))
        eventually(lambda: "the channels `&mcp:*`" in a.log.read_text(), "the grant in the log")

    def test_a_replica_follows_a_failover(self):
        port = free_port()
        settings = ["--bind", "127.0.0.1", "--port", str(port), "--requirepass", PASSWORD]
        self.launch("heir", port, [self.program, *settings, "--dir", self.folder, "--save", ""])
        address = Address(self.store.port)
        self.addCleanup(address.listener.close)
        a = self.replica("a", MCP_STORE_URL=f"redis://:{PASSWORD}@127.0.0.1:{address.port}")
        client = Stateless()
        client.await_store(a)

        address.primary = port
        self.valkey("CONFIG", "SET", "masterauth", PASSWORD)
        self.valkey("REPLICAOF", "127.0.0.1", port)
        session = Session(a)
        level = lambda: session.request(a, "logging/setLevel", level="debug").reply()
        eventually(lambda: "result" in level(), "a write to the new primary")
        self.assertIn("READONLY", a.log.read_text())
        self.assertEqual(client.outcome(a, client.start(a, "unrepeatable", self.folder)), "a")

    def test_notifications_cross_replicas_after_a_planned_failover(self):
        port = free_port()
        settings = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", self.folder]
        login = ["--requirepass", PASSWORD, "--masterauth", PASSWORD]
        self.valkey("CONFIG", "SET", "masterauth", PASSWORD)
        self.valkey("CONFIG", "SET", "repl-diskless-sync-delay", 0)
        following = ["--replicaof", "127.0.0.1", str(self.store.port)]
        self.launch("heir", port, [self.program, *settings, *login, *following])
        eventually(lambda: "state=online" in self.valkey("INFO", "replication"), "the heir")
        address = Address(self.store.port)
        self.addCleanup(address.listener.close)
        a, b = self.pair(MCP_STORE_URL=f"redis://:{PASSWORD}@127.0.0.1:{address.port}")
        client = Stateless()
        client.await_store(a, b)
        stream = client.listen(a, resourceSubscriptions=[page("news")])

        # The connections stay open, and no request writes anything that would be refused.
        address.primary = port
        self.assertEqual(self.valkey("FAILOVER"), "OK")
        began = time.monotonic()
        self.assertEqual(stream.updated(), page("news"))
        for replica in (a, b):
            connections = lambda: replica.log.read_text().count("connected to the shared store")
            eventually(lambda: connections() > 1, "a new connection")
        print(f"all were back after {time.monotonic() - began:.1f} s", end=" ", flush=True)
        stream = client.listen(a, resourceSubscriptions=[page("later")])
        client.call(b, "edit", names=["later"]).result()
        self.assertEqual(stream.updated(), page("later"))


class OldestRedis(Valkey):
    program = os.environ["OLDEST_REDIS"]
