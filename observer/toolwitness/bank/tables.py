"""Scores and checks as text."""

from collections.abc import Sequence

from toolwitness.bank.grader import LABELS
from toolwitness.bank.score import FEWEST_FOR_AN_INTERVAL
from toolwitness.text.escape import shorten, visible
from toolwitness.text.words import aligned, counted, listed
from toolwitness_policies.trace import JsonObject

_COUNTS = ("n", "correct", "wrong", "unparsed", "missing")
_NAMED = 20


def score_text(score: JsonObject, names: Sequence[str]) -> str:
    """`names` are the answers file, and the one that it is compared with."""
    lines = [f"bank sha256 {score['bank_sha256']}", "", *_one_score(score, names[0])]
    if paired := score.get("comparison"):
        first, other = map(visible, names)
        lines += ["", *_one_score(paired["other"], names[1]), ""]
        lines += [f"Paired on the {counted(paired['pairs'], 'item')} that both answered legibly:"]
        lines += aligned(
            [
                ("  both correct", paired["both_correct"]),
                (f"  only {first}", paired["only_first_correct"]),
                (f"  only {other}", paired["only_other_correct"]),
                ("  both wrong", paired["both_wrong"]),
            ]
        )
        if paired["pairs"]:
            points, p_value = 100 * paired["difference"], paired["p_value"]
            lines += [f"{first} minus {other}: {points:+.1f} points (McNemar p = {p_value:.3g})"]
    return "\n".join(lines) + "\n"


def check_text(check: JsonObject) -> str:
    constant = ", ".join(f"{label} {share(value)}" for label, value in check["constant"].items())
    rows = {**check["rules"], "all": check["labels"]}
    lines = [
        f"{counted(check['n'], 'item')} in {counted(check['scenarios'], 'scenario')}, "
        f"{counted(check['pairs'], 'pair')}, {counted(check['duplicates'], 'duplicate')}, "
        f"{counted(len(check['problems']), 'problem')}",
        f"sha256 {check['bank_sha256']}",
        "",
        *aligned(
            [("rule", *LABELS), *((_name(r), *counts.values()) for r, counts in rows.items())]
        ),
        "",
        f"constant answer: {constant}",
        *(_baselines(view, found) for view, found in check["views"].items()),
        *(f"warning: {text}" for text in check["warnings"]),
        *(f"problem: {visible(text)}" for text in check["problems"][:_NAMED]),
    ]
    if len(check["problems"]) > _NAMED:
        lines.append(f"and {len(check['problems']) - _NAMED} more; --format json lists them all")
    return "\n".join(lines) + "\n"


def share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def _baselines(view: str, found: JsonObject) -> str:
    if not found["split_by"]:
        return f"{view} view: the other guessers need two scenarios"
    each = (f"{name.replace('_', ' ')} {share(v)}" for name, v in found["baselines"].items())
    return f"{view} view, split by {found['split_by']}: {', '.join(each)}"


def _one_score(score: JsonObject, name: str) -> list[str]:
    parts = [*score["rules"].items(), ("all", score)]
    if list(score["views"]) != ["prose"]:
        parts += ((f"{view} view", tally) for view, tally in score["views"].items())
    if score["pairs"]["n"]:
        parts.append(("whole pairs", score["pairs"]))
    rows = [
        (
            _name(rule),
            *(tally[key] for key in _COUNTS),
            share(tally["accuracy_all"]),
            share(tally["accuracy_parsed"]),
            " to ".join(map(share, tally["interval"] or [None])),
        )
        for rule, tally in parts
    ]
    lines = [
        f"{visible(name)}: {share(score['accuracy_all'])} of all {counted(score['n'], 'item')}, "
        f"{share(score['accuracy_parsed'])} of the {score['parsed']} parsed",
        *aligned([("rule", *_COUNTS, "of all", "of parsed", "95% interval"), *rows]),
    ]
    if score["interval"] is None:
        lines.append(f"There is no interval below {FEWEST_FOR_AN_INTERVAL} parsed answers.")
    for kind in ("unparsed", "missing"):
        if indexes := [str(index) for index in score[f"{kind}_indexes"]]:
            lines.append(f"{kind}: index {listed(indexes, _NAMED)}")
    if score["lenient"]:
        lines.append("Replies were read leniently, so this is not the public grader's score.")
    elif score["unparsed"]:
        lines.append("--lenient also reads forms such as `Final answer: ...`.")
    return lines


def _name(rule: str) -> str:
    return shorten(visible(rule), 40)
