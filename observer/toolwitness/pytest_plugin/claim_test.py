"""What `toolwitness_claim` gives a test."""

from dataclasses import dataclass, field
from typing import Literal

import pytest

Outcome = Literal["pass", "fail", "xfail", "skip"]


@dataclass(frozen=True)
class ClaimTest:
    id: str
    """A claim's id, the name of a tool that was not measured, or `overall`."""
    outcome: Outcome
    message: str = field(default="", repr=False)

    def check(self) -> None:
        """End the test as the claim deserves."""
        __tracebackhide__ = True
        if self.outcome == "fail":
            pytest.fail(self.message, pytrace=False)
        if self.outcome == "xfail":
            pytest.xfail(self.message)
        if self.outcome == "skip":
            pytest.skip(self.message)
