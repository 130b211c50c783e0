"""A grade as Markdown, for a pull request or a job summary."""

from collections.abc import Iterator

from toolwitness.grade.result import Grade, Mark, RuleResult
from toolwitness.render.grade import words
from toolwitness.review.baseline import Comparison
from toolwitness.review.standing import Standings
from toolwitness.text.escape import markdown, markdown_block, markdown_code


def report(standings: Standings) -> str:
    blocks = []
    if not standings.single:
        marks: dict[str, Mark] = {each.title: each.grade for each in standings.reviews}
        blocks += ["# Protocol grades", _table("Server", marks)]
    for each in standings.reviews:
        blocks.append(f"# {markdown(each.title)}")
        blocks += [f"**Failed:** {markdown(problem.text)}" for problem in each.problems]
        blocks.append(fragment(each.grade, each.baseline).strip())
    for server in standings.unaudited:
        blocks += [f"# {markdown(server.name)}", "Not graded.", markdown_block(str(server.error))]
    return "\n\n".join(blocks) + "\n"


def fragment(grade: Grade, baseline: Comparison = words.NO_BASELINE) -> str:
    summary = (words.circumstances(grade), words.sdk_share(grade), grade.next_step)
    blocks = [f"## {words.headline(grade)}", markdown(" ".join(filter(None, summary)))]
    blocks += [_table(heading, marks) for heading, marks in words.tables(grade).items()]
    for rule in words.having(grade, "fail"):
        blocks += _failed(rule, grade, words.excuse(rule, baseline))
    if untested := words.having(grade, "untested"):
        rows = "\n".join(
            f"- {markdown_code(rule.id)} ({rule.level}): {markdown(rule.reason)}"
            for rule in untested
        )
        blocks.append(
            f"<details><summary>{len(untested)} untested</summary>\n\n{rows}\n\n</details>"
        )
    if grade.notices:
        blocks += ["### Notes", "\n".join(f"- {markdown(notice)}" for notice in grade.notices)]
    return "\n\n".join(blocks) + "\n"


def _table(heading: str, marks: dict[str, Mark]) -> str:
    rows = [[heading, *words.HEADINGS], ["---", "---", *["---:"] * (len(words.HEADINGS) - 1)]]
    rows += [[markdown(name), *words.cells(mark)] for name, mark in marks.items()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _failed(rule: RuleResult, grade: Grade, excuse: str) -> Iterator[str]:
    yield f"### {rule.level} {markdown_code(rule.id)}" + (excuse and f" ({markdown(excuse)})")
    link = f" [Clause]({rule.clause})" if words.is_clause(rule.clause) else ""
    yield markdown(rule.requirement) + link
    for failure in rule.failures[:1]:
        yield markdown(f"Seen: {rule.reason}; {words.where(failure, grade)}.")
        if failure.exchange:
            yield markdown_block("\n".join(words.exchange(failure)))
