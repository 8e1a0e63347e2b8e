"""A state machine over all that replaces text. The front end's own shelf.ts runs in it, in Deno."""

import itertools
import json
import random
import subprocess
from pathlib import Path

import pytest

from playground_widgets.workbench import evaluation, keeper
from playground_widgets.workbench.result import Result

SHELF = Path(__file__).parents[2] / "widgets" / "frontend" / "workbench" / "shelf.ts"
SERVE = f"""
import * as shelf from "{SHELF.as_uri()}";
import {{ createInterface }} from "node:readline";
import {{ stdin }} from "node:process";
for await (const line of createInterface({{ input: stdin }})) {{
  const [name, ...rest] = JSON.parse(line);
  console.log(JSON.stringify(shelf[name](...rest)));
}}"""
DERIVED = "void main() { derived(); }"


@pytest.fixture(scope="module")
def shelf():
    deno = pytest.importorskip("deno").find_deno_bin()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([deno, "eval", "--no-config", SERVE], **pipes) as process:

        def call(*arguments):
            print(json.dumps(arguments), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield call


class User:
    """Each text that is written has a token of its own, such as <7>, and typing only adds them."""

    def __init__(self, view, shelf, file, seed):
        self.view, self.shelf, self.file = view, shelf, file
        self.random, self.count, self.owed = random.Random(seed), itertools.count(), set()
        self.op = self.token()
        self.owed = set() if file is None else {self.op}
        if file:
            file.write_text(self.op)
        self.viewer = None
        self.restart()

    def token(self):
        self.owed.add(token := f"<{next(self.count)}>")
        return token

    def own(self):
        return dict(self.draft["gradients"]).get("X")

    def edit(self, change):
        self.draft |= change | {"id": str(next(self.count)), "by": "typing"}
        self.is_unsent = True

    def catch_up(self):
        """While the notebook's kernel is busy, a browser sends only the last of its edits."""
        if self.is_unsent:
            self.viewer.bench.set_state({"_draft": dict(self.draft)})
        self.draft, self.is_unsent = dict(self.viewer.bench._draft), False

    def ask(self, kind, **content):
        self.catch_up()
        self.viewer.ask(kind, **content)
        self.catch_up()

    def type_kernel(self):
        self.edit({"source": self.draft["source"] + self.token()})

    def type_gradient(self, text=None):
        if (own := self.own()) is None:
            self.taken_over = own = DERIVED
        text = self.token() if text is None else text
        self.edit(self.shelf("typed", self.draft, "X", own + text))

    def type_a_space(self):
        self.type_gradient(" ")

    def take_over(self):
        self.type_gradient("")

    def use_derived(self, text=None):
        self.edit(self.shelf("swapped", self.draft, "X", text, self.taken_over))
        self.taken_over = ""

    def back_to_mine(self):
        if texts := self.shelf("shelfOf", self.draft, "X"):
            self.use_derived(self.random.choice(texts))

    def restore(self):
        if offers := self.viewer["keeping"]["offers"]:
            self.ask("keep", action="restore", name=self.random.choice(offers)["name"])

    def assign(self):
        self.catch_up()
        self.viewer.bench.source = "assigned"
        self.catch_up()

    def change_outside(self):
        """Another program's text is owed once a Workbench has replaced or shown it."""
        if self.file:
            if self.file.exists() and not self.has_seen(self.file.read_text()):
                self.owed -= {self.file.read_text()}
            self.file.write_text(self.token())

    def delete_outside(self):
        if self.file and self.file.exists() and self.has_seen(self.file.read_text()):
            self.file.unlink()

    def settle(self):
        if self.file:
            self.ask("keep", action=self.random.choice(["reload", "overwrite"]))

    def restart(self):
        """What Python has not heard is held by the browser, and handed to the next Workbench."""
        if self.file and not self.file.exists():
            return
        held = self.viewer and self.is_unsent and self.draft
        if self.viewer:
            self.viewer.bench.close()
        self.viewer = self.view(self.file or self.random.choice([self.op, "// rewritten"]))
        self.is_unsent, self.taken_over = False, ""
        self.catch_up()
        if held:
            self.ask("keep", action="rescue", draft=held)

    def has_seen(self, text):
        return text.strip() in self.in_editors_or_drafts() or text.endswith("\n")

    def in_editors_or_drafts(self):
        offers = [each.draft for each in self.viewer.bench._keeper.offers()]
        return "".join([str(self.draft), *(str(each.json()) for each in offers)])

    def check(self):
        in_file = self.file.read_text() if self.file and self.file.exists() else ""
        reachable = in_file + self.in_editors_or_drafts()
        assert {each for each in self.owed if each not in reachable} == set()
        if self.file and not self.is_unsent:
            self.viewer.ask("resend")
            in_editors = self.viewer.bench._keeper.current.draft.text()
            is_same = in_file.split() == in_editors.split()
            assert self.viewer["keeping"]["isSaved"] == is_same


STEPS = [
    *[User.type_kernel, User.type_gradient, User.use_derived, User.restore, User.catch_up] * 2,
    *(User.type_a_space, User.take_over, User.back_to_mine, User.assign, User.restart),
    *(User.change_outside, User.delete_outside, User.settle, User.settle),
]


@pytest.mark.parametrize("is_bound", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_every_text_stays_within_reach(view, shelf, tmp_path, monkeypatch, seed, is_bound):
    monkeypatch.setattr(evaluation.Evaluator, "evaluate", lambda *_: Result())
    monkeypatch.setattr(keeper, "_running_cell", lambda: "the cell")
    monkeypatch.setattr("os.fsync", lambda _: None)
    user = User(view, shelf, tmp_path / "op.glsl" if is_bound else None, seed)
    for step in user.random.choices(STEPS, k=80):
        print(step.__name__)
        step(user)
        user.check()
