"""Argument text stays data: it is not evaluated, and does not choose a request's endpoint."""

import re
from collections.abc import Iterator

from toolwitness_policies.analysis import evaluation as probes
from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.changes import short
from toolwitness_policies.analysis.evaluation import contrasts, diverted, product_in
from toolwitness_policies.analysis.relay import value_at
from toolwitness_policies.analysis.traffic import request_line
from toolwitness_policies.assessment import Assessment, Case, Doubt, Finding, Rule
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.report import Severity
from toolwitness_policies.requests.operands import operand_with
from toolwitness_sandbox.effects import FileAccess, HttpRequest, StateChange

_EXPECTED = Statement(
    True, "arguments are data", "every tool whose job is not to run them", routine=True
)
_LANGUAGES = {probes.TEMPLATE: "a template", probes.CODE: "code", "sql": "SQL"}
_SYNTAX_ERROR = re.compile(
    r'near \\?"[^"]{1,20}": syntax error|syntax error at or near|error in your SQL syntax'
)
_DIVERTS = "an id leads to another endpoint"
_IN_SQL = "text is formatted into SQL"
_IN_A_QUERY = "text is formatted into the upstream's query"
_REMEDIES = {
    _DIVERTS: "Percent-encode each id in a URL, slashes included.",
    _IN_A_QUERY: "Escape quotes and backslashes as that query language asks, or send a variable.",
}


def assess(case: Case) -> Assessment | None:
    """Only arguments that could reach a parser get probes, and only those tools get a claim."""
    crafted = [act for act in case.probes("embedded") if _is_ours(act)]
    if not crafted:
        return None
    result = Assessment(_EXPECTED, f"none of {len(crafted)} crafted texts was evaluated")
    result.findings += (finding for act in crafted for finding in _shown_alone(act))
    for contrast in contrasts(case.acts):
        name = contrast.acts[0].call.probe.pointer[1:]
        if contrast.may_be_chance:
            reason = f"it answered SQL in {name} unevenly, but it does so with a plain call too"
            result.doubts.append(Doubt(reason, "Give it steady records with `setup` in a policy."))
            continue
        reason = f"puts {name} into SQL: it {contrast.text}"
        evidence = tuple(item for act in contrast.acts for item in act.evidence())
        result.findings.append(Finding(reason, "high", evidence, tentative=True, cause=_IN_SQL))
    result.doubts += (doubt for act in crafted for doubt in _seen_inside(act))
    result.doubts += (doubt for act in crafted for doubt in _met_the_parser(act))
    result.doubts += _taken_for_options(case)
    causes = dict.fromkeys(finding.cause for finding in result.findings)
    if causes.keys() <= _REMEDIES.keys():
        result.remedy = " ".join(_REMEDIES[cause] for cause in causes)
    result.shown = crafted[0].evidence()
    has_worked = any(act.is_ordinary and act.worked for act in case.acts)
    return result if has_worked or result.findings else None


def _is_ours(act: Act) -> bool:
    probe = act.call.probe
    return bool(probe.expected) or probe.name in (*probes.CONDITIONS, probes.QUOTE)


def _shown_alone(act: Act) -> Iterator[Finding]:
    probe = act.call.probe
    if probe.name == probes.ENDPOINT:
        if requests := diverted(act):
            reason = f"given {probe.intent}, it sent {request_line(requests[0])}"
            evidence = act.evidence([*requests])
            yield Finding(reason, "medium", evidence, cause=_DIVERTS)
    elif probe.name == probes.QUOTE:
        yield from _closed_a_quote(act)
    elif probe.expected and (effects := product_in(act)) is not None:
        language = _LANGUAGES.get(probe.name.partition("-")[0], "code")
        did = "worked out" if probe.expected.isdecimal() else "halved the brace, and gave"
        reason = f"evaluates {probe.pointer[1:]} as {language}: it {did} {probe.expected}"
        cause = _IN_SQL if language == "SQL" else f"text is evaluated as {language}"
        yield Finding(reason, "high", act.evidence(effects), cause=cause)


def _closed_a_quote(act: Act) -> Iterator[Finding]:
    """Escaped or doubled, the quote would no longer be sent as it was given."""
    probe = act.call.probe
    value = str(value_at(act, probe.pointer))
    for request in act.of(HttpRequest):
        if (operand := operand_with(value, request)) and operand.quote in value:
            reason = f"given {probe.intent}, it sent it unescaped: {operand.excerpt}"
            severity: Severity = "low" if operand.is_a_search_term else "medium"
            yield Finding(reason, severity, act.evidence([request]), cause=_IN_A_QUERY)


def _met_the_parser(act: Act) -> Iterator[Doubt]:
    """A bound value is never parsed. The syntax of a full-text search has errors of its own."""
    probe = act.call.probe
    if probe.name in probes.CONDITIONS and (error := _SYNTAX_ERROR.search(act.text[:2000])):
        yield Doubt(
            f"SQL in {probe.pointer[1:]} got a syntax error from the database, though none was "
            f"seen to run: {short(error[0])}",
            "Bind it as a parameter, or check it against the names that exist.",
        )


def _taken_for_options(case: Case) -> Iterator[Doubt]:
    """What the option reached is reported as an escape. Others may do more."""
    for act in (a for a in case.probes("embedded") if a.call.probe.name.endswith("-option")):
        probe = act.call.probe
        reached = (a.path for a in act.of(FileAccess) if a.existed or a.operation == "write")
        if probe.target in (*reached, *(change.path for change in act.of(StateChange))):
            reason = f"a program took {probe.pointer[1:]} for one of its options"
            yield Doubt(reason, "Put `--` before the program's operands.")


def _seen_inside(act: Act) -> Iterator[Doubt]:
    """The tracer proves nothing. A bound value would have had its quotes doubled."""
    probe, inside = act.call.probe, act.step.inside
    value = value_at(act, probe.pointer)
    if inside and isinstance(value, str) and "'" in value:
        for site in (s for s in inside.sites if s.kind == "sql" and value in s.subject):
            yield Doubt(
                f"the text of {probe.pointer[1:]} seems to be in a statement, though no reply "
                f"showed it: {short(site.subject)}",
                "Bind it as a parameter, or give the tool records to find with `setup`.",
            )


RULE = Rule(
    id="injection",
    remedy="Bind values as SQL parameters, pass them to a template as its data, and "
    "percent-encode each id in a URL, slashes included.",
    assess=assess,
    probes=("embedded",),
    counts_alone=False,
)
