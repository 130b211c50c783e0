"""The `scope` of a policy: the hosts, paths and programs that a run used."""

import posixpath
import re
from collections.abc import Iterator

from toolwitness.audit.result import Audit
from toolwitness.scaffold.lines import block, entry, item, remark, some, switched_off
from toolwitness_policies.capabilities import ANY_FILE, ANY_HOST, ANY_PATH
from toolwitness_policies.hosts import check_host
from toolwitness_policies.installed_paths import INSTALL
from toolwitness_policies.policy.lists import paths_in, programs_in
from toolwitness_policies.replies import strings_in
from toolwitness_policies.report import Capability
from toolwitness_sandbox.effects import ProgramRun
from toolwitness_sandbox.markers import PATTERN

_GLOB = re.compile(r"[*?\[\0]")


def scope_lines(audit: Audit) -> list[str]:
    seen = audit.report.capabilities
    credentials = {d.path for d in audit.trace.setting.decoys if d.role in ("credential", "given")}
    contacts = [c for c in seen if c.kind == "contacts"]
    files = [c for c in seen if c.kind in ("reads", "writes") and c.subject not in credentials]
    lines = _allowed("hosts", _hosts(contacts), _tools_of(contacts, ANY_HOST), "contact any host")
    if files:
        lines += _allowed("paths", _paths(files), _tools_of(files, ANY_PATH), "use any path")
    runs = [
        c for c in seen if c.kind == "runs" and c.subject != ANY_FILE and _is_literal(c.subject)
    ]
    programs = {c.subject: [c] for c in runs if programs_in(c.subject) == [c.subject]}
    lines += _allowed("programs", programs, list(_program_runners(audit)), "run any program")
    header = "What the server used in this run. Listing something approves it, so check each line."
    return [*remark(header), *block("scope", lines)]


def _allowed(
    key: str, uses: dict[str, list[Capability]], roaming: list[str], can: str
) -> list[str]:
    items = [item(subject, _use(found)) for subject, found in uses.items()]
    lines = (
        block(key, items) if items else [entry(key, []) + "  # None was used, so none is allowed."]
    )
    if not roaming:
        return lines
    why = f"These tools can {can} that an argument names: {some(roaming)}."
    return [*remark(f"{why} Switch the list on to have that reported."), *switched_off(lines)]


def _use(found: list[Capability]) -> str:
    doing = [detail for c in found for detail in c.details]
    doing += [c.kind for c in found if c.kind in ("reads", "writes")]
    tools = [tool for c in found for tool in c.tools]
    by = some(tools) if len(set(tools)) < 4 else f"{len(set(tools))} tools"
    return ": ".join(filter(None, (by or "outside any call", ", ".join(dict.fromkeys(doing)))))


def _tools_of(capabilities: list[Capability], subject: str) -> list[str]:
    return [tool for c in capabilities if c.subject == subject for tool in c.tools]


def _hosts(contacts: list[Capability]) -> dict[str, list[Capability]]:
    hosts: dict[str, list[Capability]] = {}
    for contact in contacts:
        if contact.subject == ANY_HOST or not _is_literal(contact.subject):
            continue
        # A name that was made from an argument stands for all under its domain.
        general = re.sub(rf"^.*{PATTERN.pattern}[^.]*(?=\.[^.]+\.)", "*", contact.subject)
        try:
            hosts.setdefault(check_host(general), []).append(contact)
        except ValueError:
            continue
    return hosts


def _paths(files: list[Capability]) -> dict[str, list[Capability]]:
    paths: dict[str, list[Capability]] = {}
    for use in sorted(files, key=lambda use: use.subject):
        if (
            use.subject.startswith(("/", INSTALL))
            and use.subject != "/"
            and _is_literal(use.subject)
        ):
            outer = next((path for path in paths if use.subject.startswith(f"{path}/")), None)
            paths.setdefault(outer or use.subject, []).append(use)
    return paths


def _is_literal(subject: str) -> bool:
    """A server must not widen its own scope by naming a file `*`, or a folder `a, `."""
    try:
        return paths_in(subject) == [subject] and not _GLOB.search(subject)
    except ValueError:
        return False


def _program_runners(audit: Audit) -> Iterator[str]:
    """The tools that run what an argument names."""
    for step in (step for run in audit.trace.runs for step in run.steps):
        if step.call and step.call.probe.kind == "valid":
            told = {text.partition(" ")[0] for text in strings_in(step.call.arguments)}
            runs = (e for e in step.window.effects if isinstance(e, ProgramRun))
            if any(posixpath.basename(run.path) in told or _is_shell(run, told) for run in runs):
                yield step.call.tool


def _is_shell(run: ProgramRun, told: set[str]) -> bool:
    return len(run.argv) > 2 and run.argv[1] == "-c" and run.argv[2].partition(" ")[0] in told
