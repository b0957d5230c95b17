"""Any replica serves any request."""

import json
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile

from replicas_client import Session, Stateless, named, page, text
from replicas_cluster import PASSWORD, REPO, Deployment, eventually, free_port

SAMPLES = REPO / "mcp-runtime/src/features/tasks/samples"


class Conformance(Deployment):
    def test_the_whole_suite_passes_through_round_robin(self):
        proxy = self.proxy(*self.pair(binary="conformance"))
        url = f"http://127.0.0.1:{proxy.port}/mcp"
        subprocess.run([REPO / "tests/interop/conformance", url], check=True)
        counts = Counter((self.folder / "upstreams.log").read_text().split())
        print("requests for each replica:", *counts.values())
        self.assertEqual(len(counts), 2)
        self.assertLess(max(counts.values()), 1.1 * min(counts.values()))


class Sessions(Deployment):
    def test_a_log_level_holds_on_the_other_replica(self):
        a, b = self.pair()
        session = Session(a)
        self.assertEqual(session.logs(b), ["error"])
        session.request(a, "logging/setLevel", level="debug").result()
        self.assertEqual(session.logs(b), ["debug", "error"])
        self.assertEqual(Session(a).logs(b), ["error"])

    def test_a_stream_follows_subscriptions_and_changes_made_elsewhere(self):
        a, b = self.pair()
        session = Session(a)
        session.request(b, "resources/subscribe", uri=page("early")).result()
        stream = session.http(a, "GET")
        session.request(b, "resources/subscribe", uri=page("late")).result()
        for name in ["early", "late"]:
            session.call(b, "edit", names=[name]).result()
            self.assertEqual(stream.updated(), page(name))

        session.request(b, "resources/unsubscribe", uri=page("early")).result()
        for name in ["early", "late"]:
            session.call(b, "edit", names=[name]).result()
        self.assertEqual(stream.updated(), page("late"))

    def test_a_new_stream_ends_the_one_on_the_other_replica(self):
        a, b = self.pair()
        session = Session(a)
        older, newer = session.http(a, "GET"), session.http(b, "GET")
        self.assertEqual((list(older), newer.status), ([], 200))

    def test_an_answer_finds_its_question_unless_it_is_from_another_session(self):
        a, b = self.pair()
        session = Session(a)
        call = session.call(a, "greet")
        question = next(call)["id"]
        for sender, name in [(Session(b), "Eve"), (session, "Ada")]:
            answer = {"id": question, "result": named(name)}
            self.assertEqual(sender.http(b, "POST", answer).status, 202)
        self.assertEqual(text(call.result()), "a greets Ada")

    def test_a_cancellation_finds_its_request(self):
        a, b = self.pair()
        session = Session(a)
        call = session.call(a, "hang")
        next(call)
        params = {"requestId": session.last_id}
        session.http(b, "POST", {"method": "notifications/cancelled", "params": params})
        self.assertEqual(list(call), [])

    def test_a_session_ends_everywhere(self):
        a, b = self.pair()
        session = Session(a)
        session.request(a, "logging/setLevel", level="debug").result()
        stream, call = session.http(a, "GET"), session.call(a, "hang")
        next(call)
        self.assertEqual(session.http(b, "DELETE").status, 200)
        self.assertEqual((list(stream), list(call)), ([], []))
        self.assertEqual([session.call(each, "chat").status for each in (a, b)], [404, 404])
        self.assertEqual(self.valkey("KEYS", "mcp:{wiki}:sessions*"), "")

    def test_changes_to_one_session_from_both_replicas_are_all_kept(self):
        replicas, names = self.pair(), range(16)
        session = Session(replicas[0])

        def subscribe(name):
            session.request(replicas[name % 2], "resources/subscribe", uri=page(name)).result()

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(subscribe, names))
        record = self.valkey("GET", self.valkey("KEYS", "mcp:{wiki}:sessions:*"))
        self.assertEqual(record.count("wiki://pages/"), len(names))


class StatelessClients(Deployment):
    def test_a_round_begun_on_one_replica_ends_on_the_other(self):
        a, b = self.pair()
        client = Stateless()
        state = client.call(a, "greet").result()["requestState"]
        again = {"requestState": state, "inputResponses": {"guest": named("Ada")}}
        result = client.request(b, "tools/call", name="greet", **again).result()
        self.assertEqual(text(result), "a greets Ada")

    def test_a_handler_that_acts_and_then_asks_acts_once_behind_round_robin(self):
        proxy, client = self.proxy(*self.pair()), Stateless()
        for number in range(6):
            call = {"name": "sign", "arguments": {"book": str(self.folder / f"book-{number}")}}
            state = client.request(proxy, "tools/call", **call).result()["requestState"]
            again = {"requestState": state, "inputResponses": {"guest": named("Ada")}}
            self.assertEqual(text(client.request(proxy, "tools/call", **call, **again).result()), "Ada")
            self.assertEqual(len((self.folder / f"book-{number}").read_text().split()), 1)
        upstreams = (self.folder / "upstreams.log").read_text().split()
        self.assertNotEqual(upstreams[-3], upstreams[-2])

    def test_after_a_kill_only_a_rerunnable_tool_is_run_again(self):
        a, b = self.pair()
        client, book = Stateless(), self.folder / "book"
        calls = [{"name": "greet"}, {"name": "sign", "arguments": {"book": str(book)}}]
        states = [client.request(a, "tools/call", **call).result()["requestState"] for call in calls]
        a.stop()
        answer = {"inputResponses": {"guest": named("Ada")}}
        greeted, signed = (
            text(client.request(b, "tools/call", requestState=state, **call, **answer).result())
            for call, state in zip(calls, states)
        )
        self.assertEqual(greeted, "b greets Ada")
        self.assertIn("part of it may have been done", signed)
        self.assertEqual(book.read_text(), "a\n")

    def test_each_change_is_heard_once_on_each_replica(self):
        a, b = self.pair()
        client, names = Stateless(), ["one", "two", "three"]
        client.await_store(a, b)
        streams = [client.listen(to, resourceSubscriptions=[*map(page, names)]) for to in (a, b)]
        # The changes from `b` come through the store after any echo of the one from `a`.
        for replica, name in zip([a, b, b], names):
            client.call(replica, "edit", names=[name]).result()
            self.assertEqual([stream.updated() for stream in streams], [page(name)] * 2)

    def test_a_change_is_heard_from_a_process_that_ends_at_once(self):
        a, client = self.replica("a"), Stateless()
        client.await_store(a)
        stream = client.listen(a, resourceSubscriptions=[page("piped"), page("typed")])
        params = {"name": "edit", "arguments": {"names": ["piped"]}}
        piped = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        typed = ["call", "edit", json.dumps({"names": ["typed"]})]
        for name, arguments, lines in [("piped", [], piped + "\n"), ("typed", typed, "")]:
            options = {"env": a.environment, "input": lines.encode(), "capture_output": True}
            subprocess.run([a.command[0], *arguments], check=True, **options)
            self.assertEqual(stream.updated(), page(name))

    def test_a_task_is_followed_answered_and_cancelled_from_the_other_replica(self):
        a, b = self.pair()
        client = Stateless()
        cancelled = client.start(a, "unrepeatable", self.gate)
        client.request(b, "tasks/cancel", taskId=cancelled).result()
        task = client.start(a, "interview", self.gate)
        stream = client.listen(b, taskIds=[task])
        self.gate.touch()
        client.answer(b, task, "host", "Ada")
        client.answer(b, task, "guest", "Bo")
        done = next(each["params"] for each in stream if each["params"]["status"] == "completed")
        self.assertEqual(text(done["result"]), "Ada and Bo, begun by a, ended by a")
        self.assertEqual(client.get(a, cancelled)["result"]["status"], "cancelled")
        eventually(lambda: self.valkey("ZCARD", "mcp:{wiki}:leases") == "0", "the leases to go")

    def test_a_task_is_unknown_to_another_caller_and_to_another_server(self):
        (a, b), other = self.pair(), self.replica("other", SERVER_NAME="shop")
        task = Stateless().start(a, "repeatable", self.gate)
        self.assertIn("result", Stateless().get(b, task))
        self.assertEqual(Stateless("eve").get(b, task)["error"]["code"], -32602)
        self.assertEqual(Stateless().get(other, task)["error"]["code"], -32602)
        self.assertEqual({key[:11] for key in self.valkey("KEYS", "*").split()}, {"mcp:{wiki}:"})


class Store(Deployment):
    def trips(self, action):
        """The commands that `action` causes, without each replica's pings and looks at leases."""
        with subprocess.Popen(self.cli("MONITOR"), stdout=subprocess.PIPE, text=True) as monitor:
            try:
                self.assertEqual(next(monitor.stdout), "OK\n")
                action()
                self.valkey("ECHO", "end")
                lines = list(takewhile(lambda line: '"ECHO"' not in line, monitor.stdout))
            finally:
                monitor.kill()
        upkeep = re.compile(r' lua]|:(leases|probe)"|] "(PING|AUTH|SCRIPT)"')
        return [line.split('"')[1] for line in lines if not upkeep.search(line)]

    def test_a_handshake_call_makes_one_trip_and_a_stateless_call_none(self):
        a, b = self.pair()
        session, client = Session(a), Stateless()
        session.request(b, "logging/setLevel", level="debug").result()
        client.await_store(a, b)

        def calls(caller):
            return lambda: [caller.call(to, "chat").result() for to in (a, b) * 10]

        self.assertEqual(self.trips(calls(session)), ["MGET"] * 20)
        self.assertEqual(self.trips(calls(client)), [])

    def test_the_cap_on_tasks_holds_across_replicas_and_expiry_makes_room(self):
        replicas, client = self.pair(CAP="3", TASK_SECONDS="1"), Stateless()

        def start(number):
            return client.call(replicas[number % 2], "repeatable", gate=str(self.gate)).reply()

        with ThreadPoolExecutor(8) as pool:
            refusals = [each["error"] for each in pool.map(start, range(12)) if "error" in each]
        self.assertEqual(len(refusals), 9)
        self.assertIn("limit of 3 stored tasks", refusals[0]["message"])
        self.gate.touch()
        eventually(lambda: self.valkey("KEYS", "*") == "", "every key to expire")
        self.assertIn("result", start(0))

    def test_the_oldest_ended_sessions_make_room(self):
        a = self.replica("a", CAP="2", TASK_SECONDS="1")
        sessions = [Session(a) for _ in range(4)]
        self.assertEqual([each.http(a, "DELETE").status for each in sessions], [200] * 4)
        self.assertEqual(len(self.valkey("KEYS", "mcp:{wiki}:ended:*").split()), 2)
        self.assertEqual(sessions[-1].call(a, "chat").status, 404)

    def test_a_running_task_of_format_1_is_taken_up_and_a_later_format_is_refused(self):
        a, client = self.replica("new"), Stateless()
        sample = (SAMPLES / "task-running-1.json").read_text().strip()
        self.valkey("SET", "mcp:{wiki}:tasks:sample", sample)
        self.valkey("ZADD", "mcp:{wiki}:leases", 0, "sample")
        client.waiting_on(a, "sample", a)
        client.answer(a, "sample", "guest", "Bo")
        self.assertEqual(client.outcome(a, "sample"), "Ada and Bo, begun by a, ended by new")

        self.valkey("SET", "mcp:{wiki}:tasks:later", '{"format":2,"record":[]}')
        self.assertIn("only a later release", client.get(a, "later")["error"]["message"])

    def test_tls_works_with_a_trusted_certificate_and_with_no_other(self):
        key, certificate, port = self.folder / "key.pem", self.folder / "cert.pem", free_port()
        make = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=store"
        make += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        files = ["-keyout", key, "-out", certificate]
        subprocess.run(make.split() + files, check=True, capture_output=True)
        files = ["tls-key-file", key, "tls-cert-file", certificate]
        listening = ["tls-auth-clients", "no", "tls-port", port]
        self.assertEqual(self.valkey("CONFIG", "SET", *files, *listening), "OK")

        url, client = f"rediss://:{PASSWORD}@127.0.0.1:{port}", Stateless()
        trusting = self.replica("a", MCP_STORE_URL=url, SSL_CERT_FILE=str(certificate))
        wary = self.replica("b", MCP_STORE_URL=url)
        client.await_store(trusting)
        self.assertEqual(client.get(wary, "none")["error"]["code"], 503)
        eventually(lambda: "certificate" in wary.log.read_text(), "the reason in the log")
