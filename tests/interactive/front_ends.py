"""Drives the real REPL, server and kernel."""

import http.client
import json
import os
import re
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pexpect
from jupyter_client.manager import start_new_kernel

from tests.conftest import PYPLYNE

PATIENCE = 90
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[ -/]*[A-Za-z]|\r")


class Terminal:
    """A REPL on a pseudo-terminal. prompt_toolkit turns bracketed paste on while it waits, and off when it is done."""

    def __init__(self, folder, *arguments, env=None):
        env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"} | (env or {})
        self.child = pexpect.spawn(
            PYPLYNE, ["repl", *arguments], cwd=folder, env=env, encoding="utf-8", timeout=PATIENCE, dimensions=(50, 120)
        )
        self.child.delaybeforesend = None
        self.greeting = self.until_prompt()

    def until_prompt(self):
        self.child.expect_exact("\x1b[?2004h")
        return _ESCAPES.sub("", self.child.before).strip("\n")

    def start(self, keys):
        self.child.send(keys + "\r")
        self.child.expect_exact("\x1b[?2004l")

    def type(self, keys):
        """What is shown between this entry and the next prompt."""
        self.start(keys)
        return self.until_prompt()

    def paste(self, text):
        return self.type(f"\x1b[200~{text}\x1b[201~")

    def close(self):
        self.child.close(force=True)


class Server:
    def __init__(self, folder, *arguments, env=None):
        command = [PYPLYNE, "serve", "--port", "0", *arguments]
        self.process = subprocess.Popen(
            command, cwd=folder, env=os.environ | (env or {}), stderr=subprocess.PIPE, text=True
        )
        greeting = self.process.stderr.readline()
        self.url, access = re.fullmatch(r"serving at (\S+) with (.*)\n", greeting).groups()
        self.port = urlsplit(self.url).port
        self.token_file = Path(access.removeprefix("the token in "))
        self.token = self.token_file.read_text() if self.token_file.is_absolute() else None

    def request(self, method, path, body=None, **headers):
        """The status and the text. A header given as None is left out."""
        headers = {"Authorization": self.token and f"Bearer {self.token}"} | headers
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            body = body.encode() if isinstance(body, str) else body
            connection.request(method, path, body, {name: value for name, value in headers.items() if value})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def run(self, source):
        return json.loads(self.request("POST", "/run?format=json", source)[1])

    def close(self):
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE)


@contextmanager
def kernel(folder):
    manager, client = start_new_kernel(kernel_name="pyplyne", cwd=str(folder), startup_timeout=PATIENCE)
    try:
        yield manager, client
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def execute(client, code, **options):
    """The contents of the cell's messages, by their type."""
    found = {}

    def collect(message):
        found.setdefault(message["msg_type"], []).append(message["content"])

    found["reply"] = client.execute_interactive(code, output_hook=collect, timeout=PATIENCE, **options)["content"]
    return found
