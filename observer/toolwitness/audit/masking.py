"""Taking the user's secrets out of an audit, before it is shown or stored."""

import dataclasses
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from toolwitness.audit.result import Audit
from toolwitness.secrets.files import in_files, named_code
from toolwitness.secrets.given import Secret, in_target, named
from toolwitness.secrets.masker import Cover, Masker, placeholder
from toolwitness.secrets.masking import SHORTEST, gather
from toolwitness.secrets.quoted import in_data
from toolwitness.secrets.search import Found, keys_in_code
from toolwitness.secrets.shapes import is_made_of_words, is_stand_in
from toolwitness.secrets.spellings import as_a_word, is_weak
from toolwitness.settings import Target
from toolwitness.text.escape import map_text
from toolwitness_policies.digest import canonical, digest
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.replies import leaves
from toolwitness_policies.report import Report
from toolwitness_policies.trace import Trace
from toolwitness_sandbox.codec import to_data
from toolwitness_sandbox.effects import GRANTED_TOKEN, FileAccess, SensorFault, StateChange

_PROTOCOL_WORDS = (
    "tools call list read text image audio resource content result error strict default"
)


def mask_audit(audit: Audit, *, search_files: bool = True) -> Audit:
    """The same audit with a placeholder for each secret, in every encoding that is known."""
    in_policy = Target(command=audit.policy.server.command, env=audit.policy.server.env)
    given = [*in_target(audit.target), *in_target(in_policy)]
    found = _in_files(audit) if search_files and not audit.trace.server.remote else ()
    # `ROTATE_TOKEN = "vault_rotate"` only names a tool.
    public = set(_names_in(list(audit.trace.tools)))
    from_files = [pair for pair in (*found, *_in_code(audit.trace)) if pair[1] not in public]
    secrets = gather(given, from_files, (p for p in _shown(audit) if p[1] not in public))
    if not secrets:
        return audit
    launch = Masker(named(given))
    masked = _masked(audit, secrets, launch, placeholder)
    if masked.trace == audit.trace:
        return masked
    # Judging is dear. The report has the verdicts, unless a baseline has added to them.
    reported = [(claim.rule, claim.verdict) for claim in audit.report.claims]
    if (now := _verdicts(masked)) == reported or now == (verdicts := _verdicts(audit)):
        return masked
    # A schema can demand the secret's length or pattern of a reply that holds it.
    masked = _masked(audit, secrets, launch, _same_shape)
    if _verdicts(masked) == verdicts:
        return masked
    notice = "Masking secrets changed evidence: judging the bundle again may give other verdicts."
    report = dataclasses.replace(masked.report, notices=(*masked.report.notices, notice))
    return dataclasses.replace(masked, report=report)


def _in_files(audit: Audit) -> Found:
    effects = [effect for step in audit.trace.steps for effect in step.window.effects]
    opened = {e.path for e in effects if isinstance(e, FileAccess | StateChange)}
    blind = any(isinstance(e, SensorFault) and e.sensor == "syscalls" for e in effects)
    code = audit.trace.setting.installation or named_code(audit.target)
    return in_files(audit.target, code, None if blind else sorted(opened))


def _in_code(trace: Trace) -> Found:
    """Less the ids that the server offers to its clients, which a replay has to send."""
    found = [pair for source in trace.code.sources.values() for pair in keys_in_code(source)]
    if not found:
        return iter(())
    calls = [step.call for step in trace.steps if step.call]
    sent, listing = [canonical(call.arguments) for call in calls], canonical(trace.tools)
    all_sent = " ".join(set(sent))

    def is_offered(value: str) -> bool:
        unasked = (call for call, text in zip(calls, sent, strict=True) if value not in text)
        return value in all_sent and any(value in canonical(call.reply) for call in unasked)

    return (pair for pair in found if not (pair[1] in listing or is_offered(pair[1])))


def _shown(audit: Audit) -> Found:
    """What the server showed by itself, as from a database or a repository's history."""
    # The listing is left out: its examples are no secrets.
    replies = {id(step.call.reply) for step in audit.trace.steps if step.call}
    heard = [
        message.body
        for messages in audit.messages.values()
        for message in messages
        if message.direction == "received" and id(message.body) not in replies
        if "inputSchema" not in str(message.body)
    ]
    said = [
        [run.stderr, *([step.window, step.call and step.call.reply] for step in run.steps)]
        for run in audit.trace.runs
    ]
    found = [pair for pair in in_data([said, heard, audit.grade]) if not is_stand_in(pair[1])]
    ours = _made_up(audit.trace, {value for _, value in found}) | {GRANTED_TOKEN}
    return (pair for pair in found if pair[1] not in ours)


def _made_up(trace: Trace, values: set[str]) -> set[str]:
    """Those that the audit sent as arguments before the server had shown them."""
    ours: set[str] = set()
    decided: set[str] = set()
    replies: dict[str, None] = {}
    for call in (step.call for step in trace.steps if values and step.call):
        new = values.intersection(_texts(call.arguments)) - decided
        ours |= {value for value in new if not any(value in text for text in replies)}
        decided |= new
        replies |= dict.fromkeys(_texts((call.reply or {}).get("result")))
    return ours


def _texts(value: Any) -> Iterator[str]:
    return (str(leaf) for leaf in leaves(value) if isinstance(leaf, str | int))


def _names_in(listing: Any) -> Iterator[str]:
    """The names of tools and parameters, and the members of enums that are plain words."""
    if isinstance(listing, dict):
        yield from listing
        yield from filter(is_made_of_words, _texts([listing.get("name"), listing.get("enum")]))
    if isinstance(listing, dict | list):
        for item in listing.values() if isinstance(listing, dict) else listing:
            yield from _names_in(item)


def _verdicts(audit: Audit) -> list[tuple[str, str]]:
    from toolwitness_policies.judge import Hearing

    rulings = Hearing(audit.trace, audit.policy).rulings
    return [(ruling.claim.rule, ruling.claim.verdict) for ruling in rulings]


def _same_shape(secret: Secret, text: str) -> str:
    """Keeps the length, the punctuation and a vendor's prefix. The end tells secrets apart."""
    prefix = re.match(r"(?:[a-z]{2,4}[-_]|AKIA|AIza)(?=.{16})|", text)
    kept = prefix.end() if prefix else 0
    number = zlib.crc32(secret.name.encode())

    def other(found: re.Match[str]) -> str:
        left = len(text) - kept - found.end()
        choice = number // 6**left % 6 if left < 4 else 0
        return ("123456" if found[0].isdigit() else "ABCDEF" if found[0].isupper() else "abcdef")[
            choice
        ]

    return text[:kept] + re.sub(r"[^\W_]", other, text[kept:])


def _masked(audit: Audit, secrets: list[Secret], launch: Masker, cover: Cover) -> Audit:
    weak = [secret.value for secret in secrets if is_weak(secret.value)]
    ordinary = _ordinary(weak, audit.trace)
    own_numbers = _made_up(audit.trace, set(filter(str.isdigit, weak)))
    evidence = Masker(secrets, cover, ordinary=ordinary, own_numbers=own_numbers)

    def in_launch(value: Any) -> Any:
        return evidence.apply(launch.apply(value))

    server = in_launch(audit.trace.server)
    trace = dataclasses.replace(evidence.apply(audit.trace), server=server)
    report = dataclasses.replace(evidence.apply(audit.report), server=server)
    policy = policy_data(audit.policy)
    # A port or a limit in a policy is no secret, whatever it equals.
    policy = map_text(policy, evidence.apply) | {
        "server": map_text(policy.get("server", {}), launch.apply)
    }
    grade = audit.grade and map_text(audit.grade, evidence.apply) | {"server": to_data(server)}
    return dataclasses.replace(
        audit,
        target=launch.apply(audit.target),
        policy=Policy.model_validate(policy),
        trace=trace,
        report=_with_digests(report, audit.trace.tools, trace.tools),
        messages=evidence.apply(audit.messages),
        grade=grade,
    )


def _ordinary(weak: list[str], trace: Trace) -> set[str]:
    """The weak secrets that are also words of the listing, of the cell or of the protocol."""
    known = canonical([trace.tools, to_data(trace.setting), _PROTOCOL_WORDS]) if weak else ""
    return {
        value
        for value in weak
        if len(value) < SHORTEST or (value in known and re.search(as_a_word(value), known))
    }


def policy_data(policy: Policy) -> dict[str, Any]:
    """Unset keys stay out, because they matter when the sections of a tool are merged."""
    data: dict[str, Any] = map_text(policy.model_dump(by_alias=True, exclude_unset=True), str)
    return data


def _with_digests(report: Report, before: Sequence[Any], after: Sequence[Any]) -> Report:
    """A digest must be that of the manifest as stored."""
    changed = {digest(a): digest(b) for a, b in zip(before, after, strict=True) if a != b}
    tools = (dataclasses.replace(t, digest=changed.get(t.digest, t.digest)) for t in report.tools)
    return dataclasses.replace(report, tools=tuple(tools))
