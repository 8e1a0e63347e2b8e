"""A table of gradient rules, for a tape to use in place of the built-in ones."""

import difflib
from collections.abc import Callable
from typing import Any, Self

from playground.eager.op import Op
from playground.eager.recording import Rule
from playground.ops import catalog


class GradientRegistry:
    """The gradient rules of the primitive ops, by name. A new registry is empty.

    Kernels and `custom_grad` functions bring their own rules, whatever the registry.
    """

    def __init__(self) -> None:
        self._rules: dict[str, Rule] = {}

    @classmethod
    def default(cls) -> Self:
        """A copy of the built-in rules. Changing it changes nothing else."""
        registry = cls()
        registry._rules = {name: op.rule for name, op in catalog.PRIMITIVES.items() if op.rule}
        return registry

    def register(self, name: str, rule: Callable[..., Any], *, replace: bool = False) -> None:
        """`rule(dy, result, *inputs, **attributes)` returns a Tensor or None for each input.

        The rule of an element-wise op may ignore broadcasting.
        """
        _refuse_unless_primitive(name)
        if not callable(rule):
            raise TypeError(f"the rule for {name} must be a function, but got {rule!r}")
        if name in self._rules and not replace:
            raise ValueError(f"{name} has a rule already; pass replace=True to replace it")
        self._rules[name] = rule

    def _rule_for(self, op: Op) -> Rule:
        if catalog.PRIMITIVES.get(op.name) is not op:
            return own_rule(op)
        if op.name not in self._rules:
            raise LookupError(
                f"this tape's registry has no gradient rule for {op.name}; register one, or start "
                "from GradientRegistry.default()"
            )
        return self._rules[op.name]

    def __repr__(self) -> str:
        return f"GradientRegistry({', '.join(sorted(self._rules))})"


def own_rule(op: Op) -> Rule:
    assert op.rule is not None, "a tape keeps only the steps that have a rule"
    return op.rule


def _refuse_unless_primitive(name: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f"give the op by its name, such as 'add', but got {name!r}")
    if name in catalog.PRIMITIVES and catalog.PRIMITIVES[name].rule:
        return
    if name not in catalog.FUNCTIONS:
        close = difflib.get_close_matches(name, [*catalog.PRIMITIVES, *catalog.FUNCTIONS], 1)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        raise ValueError(f"there is no op named {name!r}{hint}")
    if parts := catalog.primitives_of(name):
        raise ValueError(
            f"{name} has no rule of its own: it is made of {', '.join(parts)}. Register one of "
            "those, or use custom_grad"
        )
    raise ValueError(f"no gradient flows through {name}, so it takes no rule")
