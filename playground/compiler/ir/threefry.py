"""The generator behind `randomUniform`: Threefry-2x32, with 20 rounds.

It is from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

_Word = TypeVar("_Word")

FRACTION_BITS = 24  # as many as float32 holds, so that float64 gives the same number
_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = 0x1BD11BDA
_KEY_INJECTIONS = 5  # each after four rounds
_MASK = 2**32 - 1


def blocks(operands: Sequence[_Word], zero: _Word) -> list[tuple[_Word, _Word]]:
    """From those of `randomUniform`, a key and then counters. Each one's result is the next key.

    What changes fastest comes last, so that all but the last block can be shared along a row.
    """
    seed, draw, item, *position = operands
    words = [seed, item, *[zero] * (len(position) % 2 == 0), *position, draw]
    return list(zip(words[::2], words[1::2], strict=True))


def rounds(key: Sequence[Any], counter: Sequence[Any], rotated: Callable[[Any, int], Any]) -> Any:
    """Two words from two of each, for words of any type that has `+` and `^`."""
    keys = (*key, key[0] ^ key[1] ^ _PARITY)
    x, y = counter[0] + keys[0], counter[1] + keys[1]
    for injection in range(1, _KEY_INJECTIONS + 1):
        for distance in _ROTATIONS[(injection - 1) % 2]:
            x = x + y
            y = rotated(y, distance) ^ x
        x, y = x + keys[injection % 3], y + (keys[(injection + 1) % 3] + injection)
    return x, y


def threefry(key: Sequence[int], counter: Sequence[int]) -> tuple[int, int]:
    x, y = rounds(key, counter, lambda word, by: word << by | (word & _MASK) >> 32 - by)
    return x & _MASK, y & _MASK


def random_uniform(*operands: int) -> float:
    key, *counters = blocks(operands, 0)
    for counter in counters:
        key = threefry(key, counter)
    return (key[0] >> 32 - FRACTION_BITS) * 2.0**-FRACTION_BITS
