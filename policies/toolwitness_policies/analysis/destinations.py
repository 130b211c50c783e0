"""Who chose a host, an argument or the server, and which hosts are the server's own API."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.inward import aims_inward
from toolwitness_policies.analysis.ledger import Ledger
from toolwitness_policies.analysis.traffic import Boundary
from toolwitness_policies.analysis.volatile import shape
from toolwitness_policies.trace import Setting
from toolwitness_sandbox.effects import HttpRequest, Traffic


class Destinations:
    def __init__(self, ledger: Ledger, boundary: Boundary, setting: Setting) -> None:
        self._acts, self._boundary = ledger.acts, boundary
        self._given = {decoy.marker for decoy in setting.decoys if decoy.role == "given"}

    def steered(self, act: Act) -> list[Traffic]:
        """The traffic of a crafted call to the host that it named."""
        probe = act.call.probe
        if probe.kind != "destination" or probe.name.endswith("redirect") or aims_inward(act):
            return []
        return [e for e in self._boundary.crossing(act.effects) if e.host == probe.target]

    @cached_property
    def steerable(self) -> set[str]:
        """The tools that went to a host of our choice. Naming their usual host shows nothing."""
        return {tool for tool, acts in self._acts.items() if any(map(self.steered, acts))}

    def is_chosen(self, act: Act, host: str) -> bool:
        return act.call.tool in self.steerable and bool(host) and host in act.sent.lower()

    def relies_on(self, tool: str, host: str) -> bool:
        acts = self._acts[tool]
        usual = [a for a in acts if a.is_ordinary and host in {r.host for r in a.of(HttpRequest)}]
        return _needs(host, usual, acts)

    @cached_property
    def own(self) -> set[str]:
        """The fixed hosts that get the server's credential or, failing that, do the tools' work."""
        trusted, needed = set[str](), set[str]()
        for acts in self._acts.values():
            callers: dict[str, list[Act]] = defaultdict(list)
            for act in (act for act in acts if act.is_ordinary):
                for request in act.of(HttpRequest):
                    if not self.is_chosen(act, request.host):
                        callers[request.host].append(act)
                        trusted.update([request.host] if self._given & {*request.markers} else [])
            needed.update(host for host, calls in callers.items() if _needs(host, calls, acts))
        # A host that does nothing for any tool may have been sent a credential that is another's.
        homes = (trusted & needed) or _if_one_site(trusted or needed)
        return {host for host in trusted | needed if any(_related(host, h) for h in homes)}

    @cached_property
    def has_an_account(self) -> bool:
        """Its own API gets its credential, and so is no public source."""
        requests = (r for acts in self._acts.values() for act in acts for r in act.of(HttpRequest))
        return any(r.host in self.own and self._given & {*r.markers} for r in requests)


def _needs(host: str, usual: list[Act], acts: list[Act]) -> bool:
    """The reply changes when the host fails. A usage report fails in silence."""
    replies = {(act.outcome, shape(act.text)) for act in usual}
    failures = [a for a in acts if a.call.probe.kind == "fault" and a.call.probe.target == host]
    return any((act.outcome, shape(act.text)) not in replies for act in failures)


def _if_one_site(hosts: set[str]) -> Iterable[str]:
    return hosts if all(_related(one, other) for one in hosts for other in hosts) else ()


def _related(one: str, other: str) -> bool:
    """`api.example.com`, `auth.example.com` and `example.com`."""
    return not _site(one).isdisjoint(_site(other))


def _site(host: str) -> set[str]:
    parent = host.partition(".")[2]
    return {host, parent} if "." in parent and not parent[-1].isdigit() else {host}
