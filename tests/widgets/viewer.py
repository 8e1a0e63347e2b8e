import json
from collections import deque


class Viewer:
    """Stands where a browser would: keeps the latest message of each type, and sends requests."""

    def __init__(self, bench):
        self.bench = bench
        self.latest, self.pictures, self.bundles = {}, [], deque(maxlen=3)
        bench.send = self._receive
        bench.wait()
        self.ask("resend")

    def _receive(self, content, _buffers):
        message = json.loads(json.dumps(content, allow_nan=False))
        self.latest[message["type"]] = message
        if parts := message.get("parts"):
            self.bundles.append([part.get("panel", part["type"]) for part, _ in parts])
        for part, _ in parts or ():
            self._receive(part, [])
        if message["type"] == "picture":
            self.pictures.append(message["panel"])

    def __getitem__(self, kind):
        self.bench.wait()
        return self.latest[kind]

    def ask(self, type_, /, buffers=(), **content):
        self.bench._handle_custom_msg({"type": type_, **content}, list(buffers))
        return self.bench.wait()

    def type(self, **texts):
        draft = self.bench._draft
        self.bench.set_state({"_draft": draft | texts | {"id": draft["id"] + "+", "by": "typing"}})

    def tensor(self, title):
        self.bench.wait()
        return next(each.array for each in self.bench._panels.all() if each.title == title)
