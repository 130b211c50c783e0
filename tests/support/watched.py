"""A real folder under the state sensor, standing where a cell's root would."""

import subprocess
import time
from pathlib import Path

from toolwitness_sandbox.effects import SensorFault, StateChange
from toolwitness_sandbox.state.sensor import Area, StateSensor


class Watched:
    """Seed it with `write`, then `start`. Names are relative to its /workspace."""

    def __init__(self, root: Path):
        self.root = root
        self.folder = root / "workspace"
        self.folder.mkdir(parents=True)
        self.sensor = None

    def __truediv__(self, name):
        return self.folder / name

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.sensor:
            self.sensor.close()

    def write(self, name, content):
        path = self / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def git(self, *arguments):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        subprocess.run(
            ["git", *identity, *arguments], cwd=self.folder, check=True, capture_output=True
        )

    def start(self, shared=None):
        self.sensor = StateSensor(str(self.root), [Area("/workspace")], time.monotonic, shared)
        return self.sensor

    def changes(self, final=False):
        """The changes since the last look, by name. A sensor fault fails the test."""
        effects = self.sensor.drain(final=final)
        faults = [effect for effect in effects if isinstance(effect, SensorFault)]
        assert not faults, faults
        return {
            effect.path.removeprefix("/workspace/"): effect
            for effect in effects
            if isinstance(effect, StateChange)
        }

    def kinds(self, final=False):
        return {name: change.change for name, change in self.changes(final).items()}

    def deltas(self, name):
        return [(d.where, d.before, d.after, d.field) for d in self.changes()[name].deltas]

    def lost(self):
        return [d.before for change in self.changes().values() for d in change.deltas if d.lost]
