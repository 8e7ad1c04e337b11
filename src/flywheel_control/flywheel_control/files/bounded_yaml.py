"""Parsing YAML within bounds. A few lines of nested aliases can otherwise stand for billions of values."""

import itertools
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.events import AliasEvent
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

MAX_VALUES = 100_000  # keys included, with every alias written out. The fullest scenario has about 26,000
MAX_DEPTH = 32
_CHARACTERS_PER_VALUE = 100  # so that a long text counts as several
_MAX_DIGITS = 1000  # Python refuses to print a much longer integer


class TooLargeError(ValueError):
    pass


def parse_yaml(text: bytes) -> Any:
    """Raises ValueError, with a message for the user."""
    parser = YAML(typ="safe", pure=True)
    parser.Composer = _BoundedComposer
    try:
        return parser.load(text)
    except TooLargeError:
        raise
    except Exception as error:  # a wrong tag or directive raises anything from KeyError to AssertionError
        before, found, _ = text.partition("\N{NO-BREAK SPACE}".encode())
        line = before.count(b"\n") + 1
        hint = f"\nLine {line} has a no-break space, which YAML does not take for a space." if found else ""
        raise ValueError(f"not valid YAML: {error}{hint}") from error


class _BoundedComposer(Composer):
    """Measures the document as it would be with its aliases written out, before anything is built from it."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self._values = self._level = 0
        self._extents: dict[Node, tuple[int, int]] = {}  # the values and the depth of each finished node

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.parser.peek_event(), self._values
        line = event.start_mark.line + 1
        self._check(line, depth=1)
        self._level += 1
        node = super().compose_node(parent, index)
        self._level -= 1
        if isinstance(event, AliasEvent):
            if node not in self._extents:
                raise TooLargeError(f"line {line}: the alias *{event.anchor} is inside its own anchor")
            self._values += self._extents[node][0]
        elif isinstance(node, ScalarNode):
            if len(node.value) > _MAX_DIGITS and str(node.tag).endswith(":int"):
                raise TooLargeError(f"line {line}: a number of more than {_MAX_DIGITS} digits")
            self._values += 1 + len(node.value) // _CHARACTERS_PER_VALUE
            self._extents[node] = self._values - before, 1
        else:
            children = itertools.chain(*node.value) if isinstance(node, MappingNode) else node.value
            self._values += 1
            self._extents[node] = self._values - before, 1 + max((self._extents[n][1] for n in children), default=0)
        self._check(line, self._extents[node][1])
        return node

    def _check(self, line: int, depth: int) -> None:
        if self._level + depth > MAX_DEPTH:
            raise TooLargeError(f"line {line}: nested deeper than the limit of {MAX_DEPTH} levels")
        if self._values > MAX_VALUES:
            raise TooLargeError(f"line {line}: more than the limit of {MAX_VALUES} values, with aliases written out")
