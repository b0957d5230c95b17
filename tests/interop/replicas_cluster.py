"""The processes of a deployment. Valkey and nginx get the very files that the manual shows."""

import grp
import os
import pwd
import re
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

REPO = Path(os.environ["REPO"])
PASSWORD = "hunter2-of-the-store"
# Only a check that has already failed waits this long.
PATIENCE = 90


def eventually(probe, what):
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited in vain for {what}")
        time.sleep(0.1)
    return value


def from_manual(language, replacements):
    manual = (REPO / "docs/deploying.md").read_text()
    (text,) = re.findall(rf"```{language}\n(.*?)```", manual, re.DOTALL)
    for old, new in replacements.items():
        assert old in text, f"the manual's {language} block has no `{old}`"
        text = text.replace(old, str(new))
    return text


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Process:
    """Something that listens on a port, and can be started again there."""

    def __init__(self, name, port, command, log, environment):
        self.name, self.port, self.command, self.log = name, port, command, log
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("MCP_")}
        self.environment = inherited | environment
        self.child = None
        self.start()

    def start(self):
        # One that is being killed may still listen.
        if self.child:
            self.child.wait(PATIENCE)
        with self.log.open("a") as log:
            self.child = subprocess.Popen(
                self.command, env=self.environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        eventually(self.listens, f"{self.name} to listen")

    def listens(self):
        assert self.is_running(), f"{self.name} has ended:\n{self.log.read_text()}"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def is_running(self):
        return self.child.poll() is None

    def send(self, number):
        self.child.send_signal(number)

    def stop(self, number=signal.SIGKILL):
        # Another thread may start the next one as soon as this has died.
        child = self.child
        child.send_signal(number)
        child.wait(PATIENCE)


class Deployment(unittest.TestCase):
    """Each test gets a store of its own, and starts the replicas that it needs."""

    program = "valkey-server"

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(dir=os.environ["SCRATCH"]))
        self.gate = self.folder / "gate"
        port, file = free_port(), self.folder / "valkey.conf"
        changes = {"6379": port, "PASSWORD": PASSWORD, "/var/lib/valkey": self.folder}
        file.write_text(from_manual("conf", changes))
        self.store = self.launch("valkey", port, [self.program, file])

    def launch(self, name, port, command, **environment):
        process = Process(name, port, command, self.folder / f"{name}.log", environment)
        self.addCleanup(lambda: self.assertNotIn(PASSWORD, process.log.read_text()))
        self.addCleanup(process.stop)
        return process

    def replica(self, name, binary="replica", **environment):
        port = free_port()
        shared = {
            "MCP_STORE_URL": f"redis://:{PASSWORD}@127.0.0.1:{self.store.port}",
            "MCP_STATE_KEY": "5e" * 32,
            "RUST_LOG": "trace" if binary == "replica" else "warn",
            "REPLICA": name,
        }
        command = [Path(os.environ["BIN"]) / binary, "--http", str(port)]
        return self.launch(name, port, command, **shared | environment)

    def pair(self, **options):
        return self.replica("a", **options), self.replica("b", **options)

    def proxy(self, first, second, port=None):
        """Starts nginx, which writes the replica of each request to `upstreams.log`."""
        port, file = port or free_port(), self.folder / "nginx.conf"
        kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        paths = "".join(f"{kind}_temp_path {self.folder}/{kind};" for kind in kinds)
        log = f"log_format up $upstream_addr; access_log {self.folder}/upstreams.log up;"
        changes = {
            ":8080;": f":{port};",
            ":3001;": f":{first.port};",
            ":3002;": f":{second.port};",
            "http {": "http {" + paths + log,
        }
        file.write_text(from_manual("nginx", changes))
        alone = f"daemon off; master_process off; pid {self.folder}/nginx.pid;"
        alone += f"user {pwd.getpwuid(os.getuid()).pw_name} {grp.getgrgid(os.getgid()).gr_name};"
        return self.launch("nginx", port, ["nginx", "-e", "stderr", "-c", file, "-g", alone])

    def cli(self, *command):
        login = ["-h", "127.0.0.1", "-p", str(self.store.port), "--no-auth-warning", "-a", PASSWORD]
        return ["valkey-cli", *login, *map(str, command)]

    def valkey(self, *command):
        return subprocess.check_output(self.cli(*command), text=True, timeout=PATIENCE).strip()
