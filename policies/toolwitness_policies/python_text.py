"""Python's own parser, one thread at a time."""

import ast
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# Python 3.11 keeps one count of depth for all the trees being built, and one filter of warnings.
_PARSER = threading.RLock()


@contextmanager
def _parsing() -> Iterator[None]:
    with _PARSER, warnings.catch_warnings(action="ignore"):
        yield


def module_of(text: str) -> ast.Module:
    with _parsing():
        return ast.parse(text)


def expression_of(text: str) -> ast.Expression:
    with _parsing():
        return ast.parse(text, mode="eval")
