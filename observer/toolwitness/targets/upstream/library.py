"""Finds the operation that a request asks for: in the policy's descriptions, then the installed."""

import threading
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from toolwitness.targets.upstream.catalogue import Catalogue, catalogue_file
from toolwitness_policies.policy.model import Policy
from toolwitness_sandbox.spec import Operation

if TYPE_CHECKING:
    from toolwitness.targets.upstream.operations import Finder


class Library:
    def __init__(self, policy: Policy) -> None:
        self._own = [(Path(stub.openapi), stub.url) for stub in policy.stubs if stub.openapi]
        installed = catalogue_file()
        self._catalogue = Catalogue(installed) if installed.is_file() else None
        self.is_empty = not (self._own or self._catalogue)
        self._lock = threading.Lock()
        self._find = lru_cache(4096)(lambda method, url: self._finder.find(method, url))

    def describe(self, method: str, url: str) -> Operation | None:
        with self._lock:
            return self._find(method, url)

    @cached_property
    def _finder(self) -> "Finder":
        from toolwitness.targets.upstream.operations import Finder  # jsonschema is slow to load.

        return Finder(self._own, self._catalogue)
