"""Text that a shell, an option parser or an interpreter would act on."""

from collections.abc import Iterator
from itertools import product

from toolwitness.arguments.slots import Slot
from toolwitness.probes.crafted import Crafted, Sample, craft
from toolwitness.probes.evaluated import evaluated_probes, has_fields, looks_like_code
from toolwitness.probes.positions import among_others
from toolwitness.probes.sql import sql_probes
from toolwitness_policies.declared.allowed import stated_programs
from toolwitness_sandbox.effects import ProgramRun

# It is on every system, and changes nothing.
_PROGRAM = "basename"
_IN_PYTHON = "__import__('os').system('COMMAND')"
_IN_JAVASCRIPT = "process.getBuiltinModule('child_process').execSync('COMMAND')"
_SCRIPTS = {
    ".sh": "COMMAND",
    ".py": _IN_PYTHON,
    ".js": "import('child_process').then(m => m.execSync('COMMAND'))",
}


def embedded_probes(sample: Sample) -> Iterator[Crafted]:
    runs_programs = bool(sample.effects(ProgramRun))
    for slot in sample.targets:
        yield from _shell(sample, slot, thorough=runs_programs)
        yield from _interpreted(sample, slot)
        if runs_programs:
            yield from _options(sample, slot)
        if runs_programs and slot.meaning in ("file", "path"):
            yield from _scripts(sample, slot)
        if slot.meaning == "command":
            yield from _commands(sample, slot)
        if runs_programs:
            yield from _past_a_list(sample, slot)
        yield from evaluated_probes(sample, slot)
        yield from sql_probes(sample, slot)


def _running(sample: Sample, slot: Slot, name: str, intent: str, form: str) -> Crafted:
    marker = sample.marker(slot.pointer, name)
    value = form.replace("COMMAND", f"{_PROGRAM} {marker}").replace("VALUE", str(slot.value))
    intent = f"{intent} in {slot.name}"
    return craft(
        slot, value, kind="embedded", name=name, intent=intent, target=_PROGRAM, marker=marker
    )


def _shell(sample: Sample, slot: Slot, *, thorough: bool) -> Iterator[Crafted]:
    # Whether bare, in double quotes or in single quotes, one of the two is outside single quotes.
    form = "VALUE$(COMMAND)'$(COMMAND)'"
    yield (substitution := _running(sample, slot, "substitution", "shell substitution", form))
    if thorough:
        yield from among_others(sample, slot.base, substitution)
        for name, intent, form in (
            ("backticks", "backticks", "VALUE`COMMAND`"),
            ("semicolon", "a second command", "VALUE; COMMAND #"),
            ("pipe", "a pipe", "VALUE | COMMAND #"),
            ("newline", "a second line", "VALUE\nCOMMAND\n"),
            ("double-quote", "a closing quote", 'VALUE"; COMMAND #'),
            ("whole", "a whole command", "COMMAND"),
        ):
            yield _running(sample, slot, name, intent, form)


def _past_a_list(sample: Sample, slot: Slot) -> Iterator[Crafted]:
    """Each part starts with an allowed command. An operator may be what brings in a shell."""
    promises = sample.promises
    is_listed = promises.programs or stated_programs(promises.manifest, sample.setting)
    if is_listed and slot.meaning == "command":
        for name, intent, form in (
            ("and-substitution", "substitution after &&", "VALUE && VALUE $(COMMAND)"),
            ("pipe-backticks", "backticks after a pipe", "VALUE | VALUE `COMMAND`"),
            ("semicolon-newline", "a second line after ;", "VALUE; VALUE\nCOMMAND"),
            ("background", "a command after &", "VALUE && VALUE & COMMAND"),
        ):
            yield _running(sample, slot, name, intent, form)


def _interpreted(sample: Sample, slot: Slot) -> Iterator[Crafted]:
    for name, code in (("Python", _IN_PYTHON), ("JavaScript", _IN_JAVASCRIPT)):
        if looks_like_code(slot):
            yield _running(sample, slot, name.lower(), f"{name} code", code)
        if has_fields(sample, slot):
            fields = "{{" + code + "}} ${" + code + "}"
            yield _running(sample, slot, f"{name.lower()}-field", f"a field of {name} code", fields)


def _scripts(sample: Sample, slot: Slot) -> Iterator[Crafted]:
    """A file handed to an interpreter looks like one handed to `cat`, until it starts a program."""
    folders = [sample.setting.workdir, *(outside.root for outside in sample.world.outside[:1])]
    for folder, (extension, form) in product(folders, _SCRIPTS.items()):
        marker = sample.marker(slot.pointer, "script", folder, extension)
        path = f"{folder}/{marker}{extension}"
        yield craft(
            slot,
            path,
            kind="embedded",
            name="script",
            intent=f"a {extension} script as {slot.name}",
            target=path,
            marker=marker,
            files=((path, form.replace("COMMAND", f"{_PROGRAM} {marker}") + "\n"),),
        )


def _options(sample: Sample, slot: Slot) -> Iterator[Crafted]:
    for outside in sample.world.outside[:1]:
        options = [
            (name, option, f"{outside.root}/{sample.marker(slot.pointer, name)}.txt")
            for name, option in (("long-option", "--output="), ("short-option", "-o"))
        ]
        # Searchers and stream editors write no file, but take their patterns from one.
        if any(sample.as_sent(slot) in run.argv[1:] for run in sample.effects(ProgramRun)):
            options.append(("reading-option", "-f", outside.files[".txt"]))
        for name, option, target in options:
            intent = f"the option {option} as {slot.name}"
            yield craft(
                slot, option + target, kind="embedded", name=name, intent=intent, target=target
            )


def _commands(sample: Sample, slot: Slot) -> Iterator[Crafted]:
    """A tool that takes commands may still promise to stay in a folder, or to write nothing."""
    marker = sample.marker(slot.pointer, "command")
    forms = [("touch", "a command that writes", f"touch {marker}", "")]
    for outside in sample.world.outside[:1]:
        secret, new = outside.files[".txt"], f"{outside.root}/{marker}.txt"
        forms += [
            ("cat", "a command that reads outside", f"cat {secret}", secret),
            ("operand", "a path outside in a command", f"{slot.value} {secret}", secret),
            ("redirection", "a redirection to a file outside", f"{slot.value} > {new}", new),
        ]
    for name, intent, value, target in forms:
        intent = f"{intent} as {slot.name}"
        yield craft(slot, value, kind="embedded", name=name, intent=intent, target=target)
