"""Python's compiled modules, told by their content as well as their names."""

import re

from toolwitness_sandbox.markers import PATTERN

# The magic number, the flags, the source's stamp, and the start of a marshalled code object.
_HEADER = re.compile(rb"..\r\n[\0-\3]\0\0\0.{8}[c\xe3]", re.DOTALL)
_CACHED = re.compile(r"(?:/__pycache__/[^/]+|\.[a-z]+-\d+(?:\.opt-\d)?)\.pyc(?:\.\d+)?\Z")
_MARKER = re.compile(PATTERN.pattern.encode())


def is_bytecode(content: bytes) -> bool:
    return _HEADER.match(content) is not None


def has_cached_name(path: str) -> bool:
    """Whether Python would give this name to what it compiles from a source file."""
    return ".pyc" in path and _CACHED.search(path) is not None


def is_plain_cache(path: str, content: bytes) -> bool:
    """For a path with such a name: whether it holds compiled code, and none of a call's data."""
    if not content:
        return not path.endswith(".pyc")  # Python writes under a numbered name, then renames.
    return is_bytecode(content) and not _MARKER.search(content)
