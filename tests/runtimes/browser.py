"""Opens pages in Firefox, through its WebDriver."""

import base64
import contextlib
import json
import os
import re
import subprocess
import urllib.error
import urllib.request

from tests.runtimes import runtimes


class Browser:
    def __init__(self, port):
        self._address = f"http://127.0.0.1:{port}/session"
        program = runtimes.environment() / "bin/FirefoxApp/firefox"
        options = {"moz:firefoxOptions": {"binary": str(program), "args": ["-headless"]}}
        self._address += (
            "/" + self._ask("", {"capabilities": {"alwaysMatch": options}})["sessionId"]
        )

    def _ask(self, path, fields=None, method=None):
        body = None if fields is None else json.dumps(fields).encode()
        request = urllib.request.Request(
            self._address + path, body, {"Content-Type": "application/json"}, method=method
        )
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as it:
                return json.load(it)["value"]
        except urllib.error.HTTPError as error:
            raise RuntimeError(error.read().decode()) from None

    def open(self, page):
        self._ask("/url", {"url": page.absolute().as_uri()})

    def evaluate(self, script):
        return self._ask("/execute/sync", {"script": script, "args": []})

    def screenshot(self):
        """The whole page, as a PNG."""
        return base64.b64decode(self._ask("/moz/screenshot/full"))

    def close(self):
        self._ask("", method="DELETE")


@contextlib.contextmanager
def firefox(home):
    job = [runtimes.environment() / "bin/geckodriver", "--port", "0", "--websocket-port", "0"]
    # The second has Firefox itself refuse any connection beyond this machine.
    variables = {"HOME": str(home), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "PATH": os.defpath}
    variables["LD_LIBRARY_PATH"] = str(runtimes.environment() / "lib")
    with subprocess.Popen(job, stdout=subprocess.PIPE, text=True, env=variables) as driver:
        try:
            port = re.search(r"Listening on .*:(\d+)", driver.stdout.readline())[1]
            with contextlib.closing(Browser(port)) as browser:
                yield browser
        finally:
            driver.kill()
