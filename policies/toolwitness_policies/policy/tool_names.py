"""The tools and servers that a policy and its flags name, held against those that there are."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches

from toolwitness_policies.errors import PolicyError
from toolwitness_policies.policy.model import Policy, names_tool
from toolwitness_policies.trace import JsonObject
from toolwitness_policies.typography import fault_in_name


def names_in(listing: Iterable[JsonObject]) -> list[str]:
    return [name for tool in listing if isinstance(name := tool.get("name"), str)]


def unmatched(policy: Policy, names: Collection[str]) -> dict[str, PolicyError]:
    """Each name or glob that matches nothing, so that what it asks for would be dropped."""
    missing: dict[str, PolicyError] = {}
    for where, glob in _mentions(policy):
        if not any(names_tool(glob, name) for name in names):
            missing.setdefault(glob, no_such_tool(where, glob, names))
    return missing


def unmatched_among(policy: Policy, tools: Mapping[str, Collection[str]]) -> Iterator[PolicyError]:
    """`tools` are by server. What all servers share may name a tool of any of them."""
    yield from unmatched(policy, [name for names in tools.values() for name in names]).values()
    for server in sorted(tools.keys() & policy.servers):
        shared = unmatched(policy, tools[server]).keys() - policy.servers[server].tools
        own = unmatched(policy.for_server(server), tools[server])
        yield from (error for glob, error in own.items() if glob not in shared)


def check_servers(policy: Policy, names: Collection[str]) -> None:
    """A section that names no server would drop its scope without a word."""
    for server in policy.servers.keys() - set(names):
        known = ", ".join(filter(None, names))
        remedy = f"Mend or remove it. There are: {known}." if known else "Add --config FILE."
        raise PolicyError(f"{policy.where('servers', server)}: no server is {server}.", remedy)


def no_such_tool(where: str, glob: str, names: Collection[str]) -> PolicyError:
    cause = f"{where} {glob} matches no tool"
    if fault := fault_in_name(glob):
        return PolicyError.at(cause, fault)
    if "," in glob:
        return PolicyError(f"{cause}.", "Give each name by itself: a comma does not divide them.")
    near = get_close_matches(glob, names, n=3, cutoff=0.5) or list(names)[:20]
    remedy = f"Mend or remove it. There are: {', '.join(near)}." if near else "There are no tools."
    return PolicyError(f"{cause}.", remedy)


def _mentions(policy: Policy) -> Iterator[tuple[str, str]]:
    for glob in policy.flags.read_only:
        yield "--expect-read-only", glob
    for glob, section in policy.tools.items():
        yield f"{policy.where('tools', glob)}:", glob
        for index, call in enumerate(section.setup):
            yield f"{policy.where('tools', glob, 'setup', index)}: in setup,", call.tool
