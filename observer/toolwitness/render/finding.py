"""One claim as text, laid out like a compiler's error."""

from posixpath import commonpath

from toolwitness.render import grouping, phrases
from toolwitness.render.terminal import PLAIN, Colour, Style
from toolwitness.review.tally import Finding
from toolwitness.text.escape import shorten, visible, visible_lines
from toolwitness.text.words import counted, listed
from toolwitness_policies.report import Claim, Evidence, Verdict
from toolwitness_sandbox.effects import Delta, Effect, StateChange

COLOURS: dict[Verdict, Colour] = {"VIOLATES": "red", "UNMEASURED": "yellow", "CONFORMS": "green"}
_GUTTER = 10
_STEPS = 4
_EFFECTS = 4
_DELTAS = 3
_DIFFERENCES = 12
_LINES = 2
_LINE_LENGTH = 160


def render_claim(claim: Claim, *, repeat: str = "", style: Style = PLAIN) -> str:
    return render_finding(Finding((claim,)), repeat=repeat, style=style)


def render_finding(
    finding: Finding, *, repeat: str = "", style: Style = PLAIN, verbose: bool = False
) -> str:
    """What was declared and where, the calls, what was observed, and how to mend it."""
    claim = finding.lead
    tag = f"{claim.verdict}[{visible(claim.rule)}]"
    if claim.severity and claim.verdict == "VIOLATES":
        tag += f" {claim.severity}"
    headline = f"{listed(phrases.subjects(finding.claims), 2)}: {claim.reason}"
    lines = style.hang(f"{tag}: ", headline, COLOURS[claim.verdict], "bold")
    lines += _row(style, "declared", phrases.declaration(claim))
    further = [] if verbose else phrases.further_examples(claim)
    steps = [step for step in claim.evidence if step not in further]
    shown = steps if verbose else steps[:_STEPS]
    for evidence in shown:
        lines += _step(evidence, style, verbose)
    lines += _more(style, len(steps) - len(shown), "step")
    told = set(map(phrases.describe_step, shown))
    others = (call for call in map(phrases.describe_step, further) if call not in told)
    for index, call in enumerate(dict.fromkeys(others)):
        lines += _row(style, "" if index else "also", call)
    for delta in claim.diff if verbose else claim.diff[:_DIFFERENCES]:
        lines += _row(style, "changed", delta.where, "bold")
        for sign, side, colour in _sides(delta):
            lines += _row(style, "", f"  {sign} {side if verbose else shorten(side, 600)}", colour)
    lines += _more(style, 0 if verbose else len(claim.diff) - _DIFFERENCES, "difference")
    lines += _source(claim, style)
    for index, (reason, ids) in enumerate(grouping.sharing(finding)):
        lines += _row(
            style, "" if index else "same cause", listed(ids) + (reason and f": {reason}")
        )
    for note in claim.notes:
        lines += _row(style, "note", note)
    lines += _row(style, "basis", "; ".join(phrases.assurances(claim)), "dim")
    lines += _row(style, "mend" if claim.verdict == "VIOLATES" else "help", claim.remedy)
    lines += _row(style, "repeat", repeat, wrap=False)
    return "\n".join(lines)


def _row(
    style: Style, label: str, text: str, colour: Colour | None = None, *, wrap: bool = True
) -> list[str]:
    return style.hang(f"{label:>{_GUTTER}} | ", text, "blue", colour, wrap=wrap) if text else []


def _source(claim: Claim, style: Style) -> list[str]:
    lines = []
    for index, excerpt in enumerate(claim.excerpts):
        lines += _row(style, "through" if index else "at", phrases.place(excerpt), "bold")
        for number, text in phrases.numbered(excerpt):
            is_it = number == excerpt.line
            row = f"{'>' if is_it else ' '} {number:>4}  {text}"
            lines += _row(style, "", row, None if is_it else "dim", wrap=False)
    return lines


def _more(style: Style, number: int, noun: str) -> list[str]:
    text = f"and {counted(number, f'more {noun}')}"
    return _row(style, "", text, "dim") if number > 0 else []


def _step(evidence: Evidence, style: Style, verbose: bool) -> list[str]:
    lines = _row(
        style, "when" if evidence.tool is None else "call", phrases.describe_step(evidence)
    )
    lines += _row(style, "", "; ".join(phrases.step_remarks(evidence)), "dim")
    lines += _row(
        style, "reply", shorten(evidence.reply.strip(), 2000 if verbose else _LINE_LENGTH)
    )
    effects = phrases.distinct_effects(evidence)
    shown = effects if verbose else effects[:_EFFECTS]
    for index, effect in enumerate(shown):
        lines += _row(style, "" if index else "observed", phrases.describe_effect(effect), "bold")
        lines += _details(effect, style, verbose)
    rest = effects[len(shown) :]
    paths = [e.path for e in rest if isinstance(e, StateChange) and e.path.startswith("/")]
    if len(rest) > 1 and len(paths) == len(rest):
        return lines + _row(style, "", f"and {len(rest)} more in {commonpath(paths)}", "dim")
    return lines + _more(style, len(rest), "effect")


def _details(effect: Effect, style: Style, verbose: bool) -> list[str]:
    if not isinstance(effect, StateChange):
        body = shorten(phrases.payload(effect), 2000 if verbose else _LINE_LENGTH)
        return _row(style, "", body and f"  {body}")
    deltas = effect.deltas if verbose else effect.deltas[:_DELTAS]
    lines = [line for delta in deltas for line in _delta(delta, style, verbose)]
    return lines + _more(style, len(effect.deltas) - len(deltas) + effect.omitted, "difference")


def _sides(delta: Delta) -> list[tuple[str, str, Colour]]:
    sides: list[tuple[str, str | None, Colour]] = [
        ("-", delta.before, "red"),
        ("+", delta.after, "green"),
    ]
    return [(sign, content, colour) for sign, content, colour in sides if content is not None]


def _delta(delta: Delta, style: Style, verbose: bool) -> list[str]:
    lines = []
    for sign, content, colour in _sides(delta):
        text = visible_lines(content)
        if not verbose:
            cut = ["..."] if len(text) > _LINES else []
            text = [shorten(line, _LINE_LENGTH) for line in text[:_LINES]] + cut
        place = f"{delta.where}: " if delta.where else ""
        lost = "  (lost)" if delta.lost and sign == "-" else ""
        lines += _row(style, "", f"  {sign} {place}{text[0]}{lost}", colour)
        for line in text[1:]:
            lines += _row(style, "", f"  {sign} {line}", colour)
    return lines
