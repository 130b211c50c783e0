"""Grades one server, from its start to its letter."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from toolwitness.arguments.refusals import outcome
from toolwitness.client.revisions import META
from toolwitness.errors import CannotRun, UsageError
from toolwitness.grade.judge import judge
from toolwitness.grade.record import REVISIONS, Patience, Recorder
from toolwitness.grade.recording import LOCKED, Recording, dig
from toolwitness.grade.result import Grade
from toolwitness.grade.scenarios.calling import as_call
from toolwitness.grade.site import Site
from toolwitness.secrets.given import find_secrets
from toolwitness.secrets.masking import mask
from toolwitness.settings import Settings, Target
from toolwitness.targets.stage import Stage, open_stage
from toolwitness.text.words import listed
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import Server

_SHORTEST_SECRET = 8
_FIRST_PATIENCE = 10.0


def grade(
    target: Target,
    policy: Policy,
    settings: Settings,
    *,
    revisions: Sequence[str] = (),
    progress: Callable[[str], None] = lambda text: None,
) -> Grade:
    """Grade a server under each of the revisions that it speaks. The result holds no secret."""
    check_revisions(revisions)
    began = time.monotonic()
    with open_stage(target, policy, settings, progress=progress) as stage:

        def record(patience: float) -> Recorder:
            site = _site(stage, target, policy, settings)
            recorder = Recorder(site, revisions or REVISIONS, progress, Patience(patience))
            progress("Starting the server")
            recorder.record()
            return recorder

        recorder = _record(stage, record, settings)
        recordings = recorder.recordings
        server = _introduced(stage.server, recordings[0])
        graded = judge(recordings, server, all_count=bool(revisions))
        notices = [*stage.notices, *graded.notices, *_notices(recordings, remote=bool(target.url))]
        graded = replace(
            graded,
            notices=tuple(dict.fromkeys(notices)),
            server_starts=stage.starts,
            seconds=round(time.monotonic() - began, 2),
        )
        code = stage.setting.installation
    return _without_secrets(graded, target, code)


def check_revisions(revisions: Sequence[str]) -> None:
    if unknown := [each for each in revisions if each not in REVISIONS]:
        raise UsageError(
            f"There is no revision {unknown[0]}.", f"Choose from {', '.join(REVISIONS)}."
        )


def _without_secrets(graded: Grade, target: Target, code: Sequence[str]) -> Grade:
    """Masks only what can quote the server: a password may be `pass`, or part of a rule's id."""
    masked = mask(graded, target, code)
    rules = []
    for rule, hidden in zip(graded.rules, masked.rules, strict=True):
        failures = tuple(
            replace(failure, reason=quoted.reason, exchange=quoted.exchange)
            for failure, quoted in zip(rule.failures, hidden.failures, strict=True)
        )
        rules.append(replace(rule, reason=hidden.reason, failures=failures))
    return replace(graded, server=masked.server, notices=masked.notices, rules=tuple(rules))


def _record(stage: Stage, record: Callable[[float], Recorder], settings: Settings) -> Recorder:
    """If the server does not start as it is, an ordinary start finds a way or says why not."""
    try:
        recorder = record(max(settings.timeout, _FIRST_PATIENCE))
    except CannotRun:
        recorder = None
    if recorder and recorder.recordings and not recorder.patience.ran_out:
        return recorder
    stage.start().close()
    recorder = record(settings.start_timeout)
    if not recorder.recordings:
        raise CannotRun(
            f"The server does not speak {' or '.join(recorder.wanted)}.",
            f"It agreed to {stage.server.protocol}. Leave out --revision to grade what it speaks.",
        )
    return recorder


def _site(stage: Stage, target: Target, policy: Policy, settings: Settings) -> Site:
    setting = stage.setting
    given = [secret.value for secret in find_secrets(target)]
    given += [decoy.marker for decoy in setting.decoys if decoy.role == "given"]
    return Site(
        start=stage.start_raw,
        world=stage.world,
        policy=policy,
        settings=settings,
        upstream=stage.upstream,
        lessons=stage.lessons,
        remote=bool(target.url),
        roots=() if target.url else setting.named_folders or setting.projects[:1],
        secrets=tuple(secret for secret in given if len(secret) >= _SHORTEST_SECRET),
    )


def _introduced(server: Server, recording: Recording) -> Server:
    result = recording.hello and recording.hello.result
    info = dig(result, "serverInfo") or dig(result, "_meta", META + "serverInfo")
    name, version = (
        value if isinstance(value := dig(info, key), str) else "" for key in ("name", "version")
    )
    protocol = recording.revision if recording.hello else ""
    return replace(
        server, name=name, version=version, protocol=protocol, transport=recording.transport
    )


def _notices(recordings: Sequence[Recording], *, remote: bool) -> list[str]:
    newest = recordings[0]
    notices = [notice for recording in recordings for notice in recording.notices]
    if newest.only_listed and newest.hello:
        return notices
    if not newest.hello and any(each.status in LOCKED for each in newest.exchanges):
        notices.append(
            f"The server wants credentials, so only its authorization was checked, under "
            f"{newest.revision}. Give a token with --header 'Authorization: Bearer ...'."
        )
    if newest.transport == "sse":
        notices.append(
            "The server uses HTTP+SSE, which is deprecated in favour of Streamable HTTP."
        )
    tools = {name for recording in recordings for name in recording.named("tools/list")}
    calls = [as_call(call) for each in recordings for call in each.labelled("call", "task-create")]
    if idle := sorted(tools - {call.tool for call in calls if outcome(call) == "success"}):
        why = "; a remote tool is called only if it declares `readOnlyHint`" if remote else ""
        notices.append(f"No result of these tools was checked: {listed(idle, 6)}{why}.")
    lenient = [call for each in recordings for call in each.labelled("coercible") if call.succeeded]
    for call in lenient[:1]:
        notices.append(
            f"The server coerces arguments, which is not counted: {call.params['name']} succeeded, "
            f"though {call.about}."
        )
    return notices
