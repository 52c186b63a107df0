"""Debian's chromium, driven over its DevTools pipe. It can resolve no host name."""

import base64
import contextlib
import json
import os
import shutil

from harness import eventually

FLAGS = "--headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update --hide-scrollbars"


class Browser:
    def __init__(self, space):
        argv = [shutil.which("chromium"), *FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]
        argv += [f"--user-data-dir={space.base}/chromium", "about:blank"]
        self.process = space.spawn(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *argv],
            env={"DBUS_SYSTEM_BUS_ADDRESS": "disabled:", "DBUS_SESSION_BUS_ADDRESS": "disabled:", "TZ": "UTC"},
            stdin=-1,
            text=False,
        )
        self.received, self.sent, self.events, self.session = b"", 0, [], {}
        page = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **page)
        for domain in "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.resize(1280, 800)

    def call(self, method, **params):
        self.sent += 1
        self.process.stdin.write(json.dumps({"id": self.sent, "method": method, "params": params, **self.session}).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            while b"\0" not in self.received:
                more = os.read(self.process.stdout.fileno(), 1 << 20)
                assert more, "chromium ended"
                self.received += more
            text, _, self.received = self.received.partition(b"\0")
            message = json.loads(text)
            if message.get("id") == self.sent:
                return message["result"]
            self.events.append(message)

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def open(self, path):
        self.call("Page.navigate", url=path.as_uri())
        eventually(lambda: self.value("location.protocol == 'file:' && document.readyState == 'complete'"), 90)
        return self

    def value(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def all(self, selector, what="node.textContent"):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(node => {what})")

    def complaints(self):
        return [event for event in self.events if event.get("method") in ("Runtime.exceptionThrown", "Log.entryAdded")]

    def requests(self):
        return [event["params"]["request"]["url"] for event in self.events if event.get("method") == "Network.requestWillBeSent"]

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def close(self):
        self.session = {}
        with contextlib.suppress(AssertionError):
            self.call("Browser.close")
        self.process.communicate()
