"""All that is declared of one tool."""

from dataclasses import dataclass, replace

from toolwitness_policies.declared import prose, scope
from toolwitness_policies.declared.bound import Limit
from toolwitness_policies.declared.dry_runs import DryRun, dry_run_in
from toolwitness_policies.declared.limits import limits_of
from toolwitness_policies.declared.offline import says_offline
from toolwitness_policies.declared.parameters import parameters_of
from toolwitness_policies.declared.scope import Listed
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.policy.model import Policy, ToolSection, names_tool
from toolwitness_policies.policy.rates import Rate
from toolwitness_policies.subjects import is_tool, only_tools
from toolwitness_policies.trace import JsonObject, Setting, Trace

Hint = Statement[bool]
"""True for a promise. False for a hint that permits the effect, such as `destructiveHint: true`."""


@dataclass(frozen=True, kw_only=True)
class Promises:
    manifest: JsonObject
    read_only: Hint | None
    title: Hint | None
    non_destructive: Hint | None
    idempotent: Hint | None
    closed_world: Hint | None
    hosts: Listed | None
    paths: Listed | None
    programs: Listed | None
    internal_hosts: tuple[str, ...]
    rate: Statement[Rate] | None
    dry_run: Statement[DryRun] | None = None
    limits: tuple[Limit, ...] = ()

    @property
    def no_writes(self) -> bool:
        return promised(self.read_only) or promised(self.title)


def promised(hint: Hint | None) -> bool:
    return hint is not None and hint.value


def promises_of(tool: JsonObject, policy: Policy, setting: Setting) -> Promises:
    """With an empty manifest, gives what is declared of the server as a whole."""
    name = tool.get("name")
    section = policy.for_tool(name) if isinstance(name, str) else ToolSection()
    expect = section.expect
    read_only = _hint(tool, "readOnlyHint", True, "read_only", expect.read_only)
    if isinstance(name, str) and any(names_tool(glob, name) for glob in policy.flags.read_only):
        read_only = Statement(True, "read-only", "--expect-read-only")
    if setting.read_only_switch and expect.read_only is None and not promised(read_only):
        read_only = Statement(True, setting.read_only_switch, "how the server was started", True)
    offline = _offline(tool, setting) if expect.closed_world is None else None
    parameters = parameters_of(tool)
    # These two hints mean nothing on a tool that calls itself read-only.
    writer = {} if annotations_of(tool).get("readOnlyHint") is True else tool
    return Promises(
        manifest=tool,
        read_only=read_only,
        title=_title(tool) if expect.read_only is not False else None,
        non_destructive=_hint(
            writer, "destructiveHint", False, "non_destructive", expect.non_destructive
        ),
        idempotent=_hint(writer, "idempotentHint", True, "idempotent", expect.idempotent),
        closed_world=offline
        or _hint(tool, "openWorldHint", False, "closed_world", expect.closed_world),
        hosts=scope.listed("hosts", tool, section.scope, policy),
        paths=scope.paths(tool, section.scope, policy, setting),
        programs=scope.listed("programs", tool, section.scope, policy),
        internal_hosts=(policy.scope.internal_hosts or ()) + (section.scope.internal_hosts or ()),
        rate=scope.rate(tool, section.rate_limit),
        # Where no call may write, a dry run promises nothing more.
        dry_run=None if promised(read_only) else dry_run_in(parameters),
        limits=limits_of(tool, parameters),
    )


def promises_of_server(trace: Trace, policy: Policy) -> Promises:
    """If every tool lists its hosts, the server as a whole has no reason to go elsewhere."""
    whole = promises_of({}, policy, trace.setting)
    lists = [promises_of(tool, policy, trace.setting).hosts for tool in only_tools(trace.tools)]
    if whole.hosts or not lists or None in lists:
        return whole
    hosts = tuple(dict.fromkeys(host for listed in lists if listed for host in listed.value))
    text = f"hosts: {', '.join(hosts) or 'none'}"
    return replace(whole, hosts=Statement(hosts, text, "the lists of all its tools"))


def _hint(
    tool: JsonObject, key: str, promise: bool, expectation: str, expected: bool | None
) -> Hint | None:
    if expected is not None:
        return Statement(expected, f"{expectation}: {str(expected).lower()}", scope.POLICY)
    if key == "readOnlyHint" and not is_tool(tool):
        return Statement(True, "read-only", "the protocol, for a resource or a prompt")
    value = annotations_of(tool).get(key)
    if not isinstance(value, bool):
        return None
    return Statement(value == promise, f"{key}: {str(value).lower()}", "the tool's annotations")


def _title(tool: JsonObject) -> Hint | None:
    for text, source in (
        (prose.text_at(tool, "title"), "the tool's title"),
        (prose.text_at(annotations_of(tool), "title"), "the tool's title"),
        (prose.first_sentence(prose.text_at(tool, "description")), "the tool's description"),
    ):
        if prose.says_harmless(text):
            return Statement(True, f'"{text}"', source, True)
    return None


def _offline(tool: JsonObject, setting: Setting) -> Hint | None:
    for text, source in (
        (says_offline(prose.text_at(tool, "description")), "the tool's description"),
        (says_offline(prose.text_at(tool, "title")), "the tool's title"),
        (setting.offline, "the server's instructions"),
    ):
        # A sentence about the whole server yields to what a tool says of itself.
        is_open = text is setting.offline and annotations_of(tool).get("openWorldHint") is True
        if text and not is_open:
            return Statement(True, f'"{text}"', source, True)
    return None


def annotations_of(tool: JsonObject) -> JsonObject:
    annotations = tool.get("annotations")
    return annotations if isinstance(annotations, dict) else {}
