"""What all of the tap's parts know about one cell."""

from collections.abc import Callable
from dataclasses import dataclass, field

from toolwitness_sandbox.network.addresses import AddressBook
from toolwitness_sandbox.network.authority import Authority
from toolwitness_sandbox.network.descriptions import Descriptions
from toolwitness_sandbox.network.memory import Memory
from toolwitness_sandbox.network.recorder import Recorder
from toolwitness_sandbox.network.stubs import Served
from toolwitness_sandbox.spec import Upstream


@dataclass
class CellContext:
    upstream: Upstream
    recorder: Recorder
    authority: Authority
    has_ipv6: bool
    book: AddressBook = field(default_factory=AddressBook)
    served: Served = field(default_factory=Served)
    memory: Memory = field(default_factory=Memory)
    descriptions: Descriptions = field(default_factory=Descriptions)
    flushes: set[Callable[[], None]] = field(default_factory=set)
    """Called before a window closes, to record what has only partly arrived."""
