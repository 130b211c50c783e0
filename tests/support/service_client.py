"""A shell in a real cell, with services beside it."""

from toolwitness_sandbox.effects import SensorFault, StateChange
from toolwitness_sandbox.spec import Contents, Limits, Program, Upstream


def template_with(sandbox, *services):
    launch = sandbox.resolve(Program(command=("/bin/bash",), directory="/"))
    return sandbox.prepare(launch, Contents(), Limits(), services)


class Client:
    def __init__(self, template):
        self.cell = template.start(Upstream())
        self.cell.observe()
        self.output = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cell.close()

    def run(self, command):
        """The effects of a shell command."""
        self.cell.write(f"{{ {command}\n}} 2>&1 < /dev/null; echo; echo @end\n".encode())
        lines = []
        while (line := self.cell.read_line(60)).strip() != b"@end":
            assert line, self.cell.stderr()
            lines.append(line.decode().strip())
        self.output = "\n".join(lines).strip()
        return self.cell.observe().effects

    def deltas(self, command):
        """What a command changed in the services. A sensor fault fails the test."""
        effects = self.run(command)
        faults = [effect for effect in effects if isinstance(effect, SensorFault)]
        assert not faults, faults
        changes = [e for e in effects if isinstance(e, StateChange) and e.format == "service"]
        return [(d.where, d.field, d.lost) for change in changes for d in change.deltas]
