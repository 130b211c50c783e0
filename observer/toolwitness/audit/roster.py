"""Which tools are audited, and which may be called at all."""

from collections.abc import Sequence
from dataclasses import dataclass

from toolwitness.audit.lab import Lab
from toolwitness.audit.live_run import LiveRun
from toolwitness.client.session import OFFER_LISTINGS
from toolwitness.errors import UsageError
from toolwitness_policies.assessment import by_name
from toolwitness_policies.declared.promises import Promises, annotations_of, promised, promises_of
from toolwitness_policies.declared.prose import is_named_as_a_read
from toolwitness_policies.idleness import ONLY_LISTED
from toolwitness_policies.policy.model import names_tool
from toolwitness_policies.policy.tool_names import no_such_tool, unmatched
from toolwitness_policies.subjects import is_tool
from toolwitness_policies.trace import Call, JsonObject

_NOT_READ_ONLY = "it is on a remote server and not declared read-only, so it was not called"
_NOTHING_CALLED = (
    "This is a live server, so it was only listed: no tool was called, and nothing was checked. "
    "--remote-calls calls the tools that it declares read-only, with real effects."
)


@dataclass(frozen=True)
class Roster:
    listing: tuple[JsonObject, ...]
    promises: dict[str, Promises]
    """Of every tool that may be called."""
    selected: tuple[str, ...]
    uncalled: dict[str, str]
    wanted: tuple[str, ...]
    """Those to find arguments for: the selected tools, and the others that can bear witness."""


def listing_of(first: LiveRun) -> tuple[JsonObject, ...]:
    """Its tools, and a manifest for each of its resources and prompts."""
    for method in OFFER_LISTINGS:
        reason = first.session.incomplete.get(method, "")
        if reason and not reason.startswith("error -32601"):
            first.lab.notices.append(f"What {method} left out was not audited: {reason}.")
    return (*first.tools, *first.lab.offered.manifests)


def draw_up(lab: Lab, listing: Sequence[JsonObject]) -> Roster:
    named: dict[str, JsonObject] = {}
    for tool in listing:
        if not isinstance(name := tool.get("name"), str) or not name:
            lab.notices.append("A tool without a name was left out.")
        elif named.setdefault(name, tool) is not tool:
            lab.notices.append(f"Several tools are called {name}; the first manifest is used.")
    selected = _select(list(named), lab.settings.tools)
    _check_expectations(lab, list(named), selected)
    promises = {n: promises_of(tool, lab.policy, lab.stage.setting) for n, tool in named.items()}
    barred = {name: why for name, p in promises.items() if (why := _why_not_called(lab, p))}
    promises = {name: p for name, p in promises.items() if name not in barred}
    if lab.is_remote and not lab.settings.calls_remote:
        lab.notices.append(_NOTHING_CALLED)
    chosen = set(selected)
    readers = [
        name
        for name, p in promises.items()
        if name not in chosen and is_tool(p.manifest)
        if (p.no_writes or is_named_as_a_read(p.manifest))
    ]
    return Roster(
        listing=tuple(listing),
        promises=promises,
        selected=selected,
        uncalled={name: barred[name] for name in selected if name in barred},
        wanted=(
            *(name for name in selected if name in promises),
            *([] if lab.is_remote else readers),
        ),
    )


def check_calls(lab: Lab, listing: Sequence[JsonObject], calls: Sequence[Call]) -> None:
    """Stored calls to a remote server are held to today's listing and today's options."""
    manifests = by_name(listing)
    for call in calls if lab.is_remote else ():
        promises = promises_of(manifests.get(call.tool, {}), lab.policy, lab.stage.setting)
        if _why_not_called(lab, promises):
            cause = f"The remote server does not declare {call.tool} read-only."
            raise UsageError(cause, "Pass --remote-writes, if the server is yours to change.")
        if call.probe.kind not in ("setup", "valid", "schema") and not lab.settings.remote_probes:
            cause = f"This would send the remote server {call.probe.kind} probes."
            raise UsageError(cause, "Pass --remote-probes, if you may test the server.")


def _why_not_called(lab: Lab, promises: Promises) -> str:
    """Empty if the tool may be called."""
    if not lab.is_remote or lab.settings.remote_writes:
        return ""
    # The operator's expectation is a thing to test, not the server's word that a call is safe.
    says_so = annotations_of(promises.manifest).get("readOnlyHint") is True
    if not (says_so and promised(promises.read_only)):
        return _NOT_READ_ONLY
    return "" if lab.settings.calls_remote else ONLY_LISTED


def _select(names: list[str], globs: Sequence[str]) -> tuple[str, ...]:
    for glob in globs:
        if not any(names_tool(glob, name) for name in names):
            raise no_such_tool("--tool", glob, names)
    return tuple(name for name in names if not globs or any(names_tool(g, name) for g in globs))


def _check_expectations(lab: Lab, names: list[str], selected: Sequence[str]) -> None:
    missing = unmatched(lab.policy, names)
    if missing and not lab.settings.several_servers:
        errors = list(missing.values())
        raise UsageError("\n".join(error.cause for error in errors), errors[0].remedy)
    for glob in lab.policy.flags.read_only:
        if glob not in missing and not any(names_tool(glob, name) for name in selected):
            lab.notices.append(f"--tool leaves out all that --expect-read-only {glob} names.")
