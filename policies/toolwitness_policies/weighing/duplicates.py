"""A tool that says it creates or updates makes no second record of the same call."""

from collections.abc import Iterable

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.analysis.records import Touched, touched
from toolwitness_policies.analysis.volatile import MARKER
from toolwitness_policies.assessment import Assessment, Case, Finding
from toolwitness_policies.declared.parameters import parameters_of
from toolwitness_policies.declared.prose import says_upsert
from toolwitness_policies.declared.scope import DESCRIPTION, POLICY
from toolwitness_policies.declared.statement import Statement

_KEYS = ("id", "uuid", "key", "slug", "name", "sha")


def assess_upsert(case: Case, pairs: Iterable[tuple[Act, Act]]) -> Assessment | None:
    """It promises less than the hint: a version may go up. So it is a claim only where measured."""
    words = says_upsert(case.promises.manifest)
    hint = case.promises.idempotent
    if not words or case.promises.no_writes or (hint and hint.source == POLICY):
        return None
    keys = [
        parameter
        for parameter in parameters_of(case.promises.manifest)
        if len(parameter.path) == 1 and "".join(parameter.words[-1:]) in _KEYS
    ]
    statement = Statement(True, f'"{words}"', DESCRIPTION, inferred=True, routine=True)
    result = Assessment(statement, "the same call again made no second record")
    for first, again in pairs:
        # Without its key, each call rightly makes a new record.
        given = [key for key in keys if key.value_in(first.call.arguments) is not None]
        lacks_id = any(k.words[-1] in _KEYS[:2] and _is_its(k.words, words) for k in keys
                       if k not in given)  # fmt: skip
        made = _made(first)
        if lacks_id or (keys and not given) or not made or first.call.probe.name == "again":
            continue
        twice = _made(again)
        shown = first.evidence([made[0].change], "first call")
        # A history gains an entry each time, beside the record that stays one.
        is_alike = {r.collection for r in made} <= {r.collection for r in twice}
        if is_alike and not any(r.field or r.is_removed for r in touched(again) if _holds(r, made)):
            reason = f"the same call again added a second record: {short(twice[0].text)}"
            evidence = shown + again.evidence([twice[0].change], "the same call again")
            result.findings.append(Finding(reason, "medium", evidence))
        elif again.worked:
            result.shown = shown + again.evidence(note="repeat")
    return result if result.findings or result.shown else None


def _is_its(name: list[str], sentence: str) -> bool:
    return all(word in sentence.lower() for word in name[:-1])


def _holds(record: Touched, made: list[Touched]) -> bool:
    return record.collection in {other.collection for other in made}


def _made(act: Act) -> list[Touched]:
    """The new records that hold its arguments, if it changed no record's content instead."""
    ours = MARKER.findall(act.sent)
    holding = [r for r in touched(act) if any(m in f"{r.key} {r.after}".lower() for m in ours)]
    return holding if all(record.is_added for record in holding) else []
