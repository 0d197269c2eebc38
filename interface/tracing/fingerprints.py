"""Tell whether two expressions are the same function, however they are written.

Each is evaluated at one fixed pseudo-random point, exactly, in the integers modulo a large prime. Anything but
arithmetic is an unknown function of its operands. So there is no tolerance to fool and no branch to miss: by the
Schwartz-Zippel lemma, different rational functions meet with a probability of about their degree over the prime.
"""

import math
from hashlib import blake2b

from .derivatives import cone
from .graph import Builder

_PRIME = 2**255 - 19  # 2 has a huge order, so that constants cannot meet


def _random(*key: object) -> int:
    return int.from_bytes(blake2b(repr(key).encode()).digest(), "little")


class Fingerprints:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._known: dict[int, int] = {}

    def signed(self, node: int) -> tuple[int, bool]:
        """A key that f and -f share, which is 0 for the zero function, and a flag that tells the two apart."""
        for number in cone(self._builder, [node], lambda n: n not in self._known):
            self._known[number] = self._evaluate(number) % _PRIME
        value = self._known[node]
        return min(value, _PRIME - value), 2 * value > _PRIME

    def _evaluate(self, number: int) -> int:
        operation, operands, value = self._builder.nodes[number]
        match operation, [self._known[operand] for operand in operands]:
            case "constant", _ if math.isfinite(constant := float.fromhex(value)):
                above, below = constant.as_integer_ratio()
                return above * pow(below, -1, _PRIME)
            case "add", [a, b]:
                return a + b
            case "subtract", [a, b]:
                return a - b
            case "negative", [a]:
                return -a
            case "multiply", [a, b]:
                return a * b
            case "divide", [a, b] if b:
                return a * pow(b, -1, _PRIME)
            case "where", [condition, a, b]:
                return b + condition * (a - b)
            case _, arguments:
                return _random(operation, value, *arguments)
        raise AssertionError
