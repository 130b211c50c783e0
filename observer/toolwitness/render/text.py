"""The text report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from toolwitness.render import grouping, overview, phrases
from toolwitness.render.finding import COLOURS, render_finding
from toolwitness.render.terminal import PLAIN, Style
from toolwitness.review import tally
from toolwitness.review.outcome import PARTIAL, Outcome, Review
from toolwitness.text.escape import shorten
from toolwitness.text.words import counted, listed
from toolwitness_policies.report import Verdict

_NAMES = 6
_ITEMS = 5
_HINT_SETS = 7
_ALIKE = 3
"""How many findings of one rule are shown whole, when there are many findings."""
_MANY_FINDINGS = 12


def render(
    outcome: Outcome, *, style: Style = PLAIN, verbose: bool = False, table_only: bool = False
) -> str:
    table_only &= bool(outcome.reviews)  # Else there is no page that has the rest.
    blocks: list[list[str]] = []
    for review in () if table_only else outcome.reviews:
        if not outcome.single:
            blocks.append([style.paint("=" * 72, "dim")])
        blocks += _Sections(review, style, verbose).blocks()
    for server in (s for s in outcome.unaudited if s.error.exit_code and not table_only):
        heading = style.hang("", server.name, colour="bold")
        blocks += [
            [style.paint("=" * 72, "dim")],
            heading + phrases.error_lines(server.error, style),
        ]
    if table_only or not outcome.single:
        blocks.append([*overview.as_text(outcome, style)])
    blocks.append(_ending(outcome, style))
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _tally(counts: dict[Verdict, int], style: Style) -> str:
    return ", ".join(
        style.paint(f"{number} {verdict}", COLOURS[verdict] if number else "dim")
        for verdict, number in counts.items()
    )


def _ending(outcome: Outcome, style: Style) -> list[str]:
    marked = any(grouping.shows_markers(review.report) for review in outcome.reviews)
    lines = style.hang("", phrases.MARKERS_EXPLAINED, colour="dim") if marked else []
    lines += style.hang("", phrases.NON_CLAIMS_IN_BRIEF, colour="dim")
    label = f"Failed (exit {outcome.exit:d}): "
    for index, reason in enumerate(outcome.reasons()):
        lines += style.hang(" " * len(label) if index else label, reason, "red")
    if outcome.reasons():
        return lines
    is_clean = outcome.verdict == "CONFORMS" and not any(r.report.hazards for r in outcome.reviews)
    return lines + style.hang("Passed: ", _passed(outcome), "green" if is_clean else "yellow")


def _passed(outcome: Outcome) -> str:
    """What an exit code of 0 does and does not mean here."""
    reports = [review.report for review in outcome.reviews]
    words: dict[Verdict, str] = {
        "CONFORMS": "every claim CONFORMS",
        "UNMEASURED": "no violation was seen, but not everything was measured",
        "VIOLATES": "every violation is in the baseline or below --fail-on",
    }
    text = words[outcome.verdict]
    if not any(any(tally.claim_counts(report).values()) for report in reports):
        text = "no tool promises anything about its effects, so there was little to violate"
    completed = {tool.completed for report in reports for tool in report.tools}
    if completed == {False}:
        text = "no violation was seen, but no call ran to a success"
    hazards = list(dict.fromkeys(hazard.text for report in reports for hazard in report.hazards))
    if not hazards:
        return text
    more = f' (and {len(hazards) - 1} more under "{grouping.HAZARDS}")' if hazards[1:] else ""
    return f"{text}. Yet a tool {hazards[0]}{more}"


@dataclass(frozen=True)
class _Sections:
    review: Review
    style: Style
    verbose: bool

    def blocks(self) -> Iterator[list[str]]:
        report = self.review.report
        yield self.style.hang("PARTIAL: ", PARTIAL, "yellow") * self.review.audit.is_partial
        older = report.server.older_dependencies
        yield self.style.hang("NOTE: ", older, "yellow") * bool(older)
        yield self._titled(grouping.HAZARDS, self._hazards())
        yield self._head()
        yield self._titled("What the server can do", self._capabilities())
        yield from self._findings()
        yield self._titled("UNMEASURED", self._gaps(), "UNMEASURED")
        yield self._titled("CONFORMS", self._kept(), "CONFORMS")
        yield self._list("Notes", self._attributed(grouping.notes(report)))
        yield self._list("Seen, but not declared", self._attributed(grouping.observations(report)))
        yield self._titled(grouping.SUGGESTIONS, self._suggestions())
        yield self._list("Ignored by the policy", grouping.ignored(report))
        yield self._list("About this run", [*self.review.baseline_remarks(), *report.notices])
        if grade := self.review.grade:
            from toolwitness.render.grade import layouts, outline

            blocks = outline.of_grade(grade, self.review.baseline, self.verbose)
            yield [layouts.as_text(blocks, self.style)]

    def _names(self, names: Sequence[str], limit: int = _NAMES) -> str:
        return listed(names, None if self.verbose else limit)

    def _titled(self, title: str, lines: list[str], verdict: Verdict | None = None) -> list[str]:
        return lines and [self.style.paint(title, COLOURS[verdict] if verdict else "bold"), *lines]

    def _cut(self, total: int, limit: int) -> int:
        return total if self.verbose or total <= limit + 1 else limit

    def _more(self, number: int, label: str = "  ") -> list[str]:
        text = f"and {number} more (--verbose lists them)"
        return self.style.hang(label, text, colour="dim") if number else []

    def _list(self, title: str, items: list[str]) -> list[str]:
        shown = self._cut(len(items), _ITEMS)
        lines = [line for item in items[:shown] for line in self.style.hang("  - ", item)]
        return self._titled(title, lines + self._more(len(items) - shown))

    def _attributed(self, items: list[tuple[str, list[str]]]) -> list[str]:
        return [f"{self._names(names, 3)}: {text}" for text, names in items]

    def _head(self) -> list[str]:
        report, style = self.review.report, self.style
        lines = [
            f"Claims: {_tally(tally.claim_counts(report), style)}{grouping.routine(report)}",
            f"Tools:  {_tally(tally.tool_counts(report), style)}",
            *style.hang("Server: ", self.review.title, colour="bold"),
        ]
        if findings := self.review.findings:
            found = f"{counted(len(findings), 'violation')} ({grouping.severities(findings)})"
            lines[:0] = style.hang("Found:  ", found, colour="red")
        if report.server.label != self.review.title:
            lines += style.hang(" " * 8, shorten(report.server.label, 300), colour="dim")
        if packages := ", ".join(map(" ".join, report.server.packages.items())):
            lines += style.hang("Code:   ", shorten(packages, 300))
        profile = "" if report.profile == "default" else f"; {report.profile} profile"
        run = f"{grouping.coverage(report)}; {grouping.effort(report)}{profile}"
        lines += style.hang("Run:    ", run + grouping.sandbox(report))
        if reach := grouping.reach(report):
            lines += style.hang("Reach:  ", reach)
        if self.review.bundle:
            lines += style.hang("Bundle: ", str(self.review.bundle), wrap=False)
        return lines

    def _capabilities(self) -> list[str]:
        groups = grouping.capabilities(self.review.report, fold=not self.verbose)
        if not groups:
            return self.style.hang("  ", grouping.no_capabilities(self.review.report))
        width = max(map(len, groups))
        lines = []
        for label, group in groups.items():
            # Hosts and credentials are what a reviewer came for.
            shown = self._cut(len(group), 4 if group[0].kind in ("reads", "writes") else 12)
            for index, capability in enumerate(group[:shown]):
                by = self._names(capability.tools, 3) or grouping.NO_TOOL
                text = f"{grouping.capability_text(capability)}, by {by}"
                lines += self.style.hang(f"  {'' if index else label:<{width}}  ", text, "blue")
            lines += self._more(len(group) - shown, " " * (width + 4))
        return lines

    def _hazards(self) -> list[str]:
        lines = []
        for hazard in self.review.report.hazards:
            text = f"{self._names(hazard.tools, 3)}: {hazard.text}"
            lines += self.style.hang("  ! ", text, "red", "bold")
            for step in hazard.evidence[:1]:
                call = phrases.describe_step(step)
                lines += self.style.hang("    as in ", call if self.verbose else shorten(call, 200))
        return lines

    def _findings(self) -> Iterator[list[str]]:
        review = self.review
        failing = [finding for finding in review.findings if not review.excuse(finding.lead)]
        excused = review.findings[len(failing) :]
        brief = len(failing) > _MANY_FINDINGS and not self.verbose
        whole: list[tally.Finding] = []
        alike: list[tally.Finding] = []
        for finding in failing:
            enough = sum(shown.lead.rule == finding.lead.rule for shown in whole) >= _ALIKE
            (alike if brief and enough else whole).append(finding)
        for finding in whole + (excused if self.verbose else []):
            repeat = review.repeat(finding.lead)
            yield [render_finding(finding, repeat=repeat, style=self.style, verbose=self.verbose)]
        title = "More violations of the same rules (--verbose shows their evidence)"
        yield self._titled(title, self._one_line_each(alike), "VIOLATES")
        yield self._titled("Violations that do not fail the run", self._one_line_each(excused))

    def _one_line_each(self, findings: list[tally.Finding]) -> list[str]:
        lines = []
        for finding in findings:
            claim, excuse = finding.lead, self.review.excuse(finding.lead)
            ids = self._names([each.id for each in finding.claims])
            text = f"{ids}: {claim.reason}" + (excuse and f" [{excuse}]")
            lines += self.style.hang(f"  VIOLATES {claim.severity or '':<6} ", text, "red")
        return lines

    def _gaps(self) -> list[str]:
        gaps = grouping.gaps(self.review.report)
        lines = []
        for remedy in dict.fromkeys(gap.remedy for gap in gaps):
            group = [gap for gap in gaps if gap.remedy == remedy]
            shown = self._cut(len(group), _ITEMS)
            for gap in group[:shown]:
                who = "; ".join(
                    self._names(tools) + (f" [{', '.join(rules)}]" if rules else "")
                    for tools, rules in gap.subjects()
                )
                lines += self.style.hang("  - ", who, colour="bold")
                lines += self.style.hang("    why:  ", gap.reason, "blue")
            if rest := [tool for gap in group[shown:] for tool in gap.rules]:
                text = f"{listed(list(dict.fromkeys(rest)), 20)} (--verbose says why)"
                lines += self.style.hang("  - ", text, colour="bold")
            if remedy:
                lines += self.style.hang("    help: ", remedy, "blue")
        return lines

    def _suggestions(self) -> list[str]:
        groups = grouping.suggestions(self.review.report)
        shown = self._cut(len(groups), _HINT_SETS)
        lines = []
        for hints, tools in groups[:shown]:
            lines += self.style.hang("  ", hints, colour="bold", wrap=False)
            who = "; ".join(f"{self._names(names)} ({fault})" for fault, names in tools.items())
            lines += self.style.hang("    for ", who, "blue")
        return lines + self._more(len(groups) - shown)

    def _kept(self) -> list[str]:
        report = self.review.report
        if self.verbose:
            kept = (claim for claim in report.claims if claim.verdict == "CONFORMS")
            texts = (
                "; ".join(
                    [
                        f"{phrases.subject(claim)}, {phrases.promise(claim)}: {claim.reason}",
                        *phrases.assurances(claim),
                    ]
                )
                for claim in kept
            )
            return [line for text in texts for line in self.style.hang("  - ", text)]
        lines = [
            line
            for promise, tools in grouping.kept_promises(report)
            for line in self.style.hang("  - ", f"{promise}, by {listed(tools, 4)}")
        ]
        if routine := grouping.kept_routine(report):
            lines += self.style.hang("  - ", f"routine checks: {routine}", colour="dim")
        return lines
