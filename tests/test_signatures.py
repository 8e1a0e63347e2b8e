"""Every public signature is in signatures.json, and still takes the calls that it took there.

`UPDATE_SNAPSHOTS=1` records new functions and new optional arguments. It records no break.
"""

import importlib
import inspect
import json
import os
from pathlib import Path

import pytest

STORED = Path(__file__).with_name("signatures.json")
MODULES = "playground", "playground.export", "playground_widgets"
POSITIONAL = "POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD"


def parameters(function):
    """Each as "name KIND", and then any default."""
    return [
        f"{each.name} {each.kind.name}" + f" {each.default!r}" * (each.default is not each.empty)
        for each in inspect.signature(function).parameters.values()
    ]


def members(name, value):
    """A property has None for its parameters."""
    if inspect.ismodule(value):
        for each in value.__all__:
            yield from members(f"{name}.{each}", getattr(value, each))
    elif inspect.isclass(value):
        own = [each for each in value.__mro__ if each.__module__.startswith("playground")]
        for key in sorted({key for each in own for key in vars(each)}):
            if not key.startswith("_") or key in ("__init__", "__call__"):
                member = getattr(value, key)
                if inspect.isroutine(member) or isinstance(member, property):
                    yield from members(f"{name}.{key}", member)
    elif isinstance(value, property):
        yield name, None
    elif inspect.isroutine(value):
        yield name, parameters(value)


def public():
    return dict(pair for name in MODULES for pair in members(name, importlib.import_module(name)))


def keeps(old, new):
    """Whether every call that fits the old parameters means the same with the new."""
    if old is None or new is None:
        return old is new
    old, new = ([each.split(" ", 2) for each in side] for side in (old, new))
    unmatched = list(new)
    for at, (name, kind, *default) in enumerate(old):
        candidates = new[at : at + 1] if kind in POSITIONAL else new
        is_named = kind in ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY")
        kinds = (kind,) if kind.startswith("VAR") else (kind, "POSITIONAL_OR_KEYWORD")
        fitting = [e for e in candidates if e[1] in kinds and (e[0] == name or not is_named)]
        if not fitting or (default and fitting[0][2:] != default):
            return False
        unmatched.remove(fitting[0])
    return all(default or kind.startswith("VAR") for _, kind, *default in unmatched)


def test_every_public_signature_is_kept_and_recorded():
    stored, found = json.loads(STORED.read_text("utf-8")), public()
    assert [name for name in stored if name not in found] == []
    assert [name for name in stored if not keeps(stored[name], found[name])] == []
    if os.environ.get("UPDATE_SNAPSHOTS"):
        lines = (f"{json.dumps(name)}: {json.dumps(found[name])}" for name in sorted(found))
        STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
    else:
        assert found == stored


@pytest.mark.parametrize(
    ("new", "is_kept"),
    [
        (lambda y, /, axis=0, *, keepdims=False, more=1: 0, True),
        (lambda x, axis=0, keepdims=False, **rest: 0, True),
        (lambda x, /, axis=1, *, keepdims=False: 0, False),
        (lambda x, /, dim=0, *, keepdims=False: 0, False),
        (lambda x, /, *, axis=0, keepdims=False: 0, False),
        (lambda x, /, other=0, axis=0, *, keepdims=False: 0, False),
        (lambda x, /, axis=0: 0, False),
        (lambda x, /, axis=0, *, keepdims=False, more: 0, False),
    ],
)
def test_a_break_is_noticed(new, is_kept):
    assert keeps(parameters(lambda x, /, axis=0, *, keepdims=False: 0), parameters(new)) is is_kept
