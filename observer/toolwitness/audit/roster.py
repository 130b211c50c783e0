"""Which tools are audited, and which may be called at all."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

from toolwitness.audit.lab import Lab
from toolwitness.errors import UsageError
from toolwitness_policies.declared.promises import Promises, promised, promises_of
from toolwitness_policies.declared.prose import is_named_as_a_read
from toolwitness_policies.policy.model import names_tool
from toolwitness_policies.trace import JsonObject

_NOT_READ_ONLY = "it is on a remote server and not declared read-only, so it was not called"


@dataclass(frozen=True)
class Roster:
    listing: tuple[JsonObject, ...]
    promises: dict[str, Promises]
    """Of every tool that may be called."""
    selected: tuple[str, ...]
    uncalled: dict[str, str]
    wanted: tuple[str, ...]
    """Those to find arguments for: the selected tools, and the others that can bear witness."""


def draw_up(lab: Lab, listing: Sequence[JsonObject]) -> Roster:
    named: dict[str, JsonObject] = {}
    for tool in listing:
        if not isinstance(name := tool.get("name"), str) or not name:
            lab.notices.append("A tool without a name was left out.")
        elif named.setdefault(name, tool) is not tool:
            lab.notices.append(f"Several tools are called {name}; the first manifest is used.")
    selected = _select(list(named), lab.settings.tools)
    _warn_of_unmatched(lab, list(named))
    promises = {n: promises_of(tool, lab.policy, lab.stage.setting) for n, tool in named.items()}
    if lab.is_remote and not lab.settings.remote_writes:
        promises = {name: p for name, p in promises.items() if _is_safe_remotely(p)}
    chosen = set(selected)
    readers = [
        name
        for name, p in promises.items()
        if name not in chosen and (p.no_writes or is_named_as_a_read(p.manifest))
    ]
    return Roster(
        listing=tuple(listing),
        promises=promises,
        selected=selected,
        uncalled={name: _NOT_READ_ONLY for name in selected if name not in promises},
        wanted=(
            *(name for name in selected if name in promises),
            *([] if lab.is_remote else readers),
        ),
    )


def _is_safe_remotely(promises: Promises) -> bool:
    # The operator's expectation is a thing to test, not the server's word that a call is safe.
    annotations = promises.manifest.get("annotations")
    says_so = isinstance(annotations, dict) and annotations.get("readOnlyHint") is True
    return says_so and promised(promises.read_only)


def _select(names: list[str], globs: Sequence[str]) -> tuple[str, ...]:
    for glob in globs:
        if not any(names_tool(glob, name) for name in names):
            near = difflib.get_close_matches(glob, names, n=3, cutoff=0.5) or names[:20]
            remedy = f"The server has: {', '.join(near)}." if near else "The server has no tools."
            raise UsageError(f"--tool {glob} matches no tool.", remedy)
    return tuple(name for name in names if not globs or any(names_tool(g, name) for g in globs))


def _warn_of_unmatched(lab: Lab, names: list[str]) -> None:
    places = (
        ("--expect-read-only", lab.policy.flags.read_only),
        ("The policy's", lab.policy.tools),
    )
    for place, globs in places:
        for glob in globs:
            if not any(names_tool(glob, name) for name in names):
                lab.notices.append(f"{place} {glob} matches no tool, so it had no effect.")
