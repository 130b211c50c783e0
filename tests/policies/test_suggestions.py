"""Advice on hints, and the directories' profiles."""

from dataclasses import replace

import pytest

from tests.support.traces import call, change, claim, deleted, report, request, run, tool, verdict

KEY = {"markers": ("twm911911911",)}
ALL_TRIED = {"t": ("read-only", "closed-world")}
OPENAI, ANTHROPIC = {"extends": "openai"}, {"extends": "anthropic"}
READER = {"readOnlyHint": True, "destructiveHint": False, "openWorldHint": False}


def suggested(manifest, *calls, **fields):
    return report(manifest, run(*calls), **fields).tools[0].suggestion


def faults(suggestion):
    return {each.hint: each.fault for each in suggestion.amendments}


def test_a_safe_hint_is_suggested_only_after_its_probes():
    assert suggested(tool(), call()) is None
    assert suggested(tool(), call(), tried=ALL_TRIED).annotations == READER
    cut_short = {"t": ("promise", "destination")}
    assert suggested(tool(), call(), tried=ALL_TRIED, unfinished=cut_short) is None


def test_a_tool_that_never_worked_gets_no_safe_hint():
    assert suggested(tool(), call(error=True), tried=ALL_TRIED) is None


def test_a_wrong_hint_is_replaced_and_an_unproven_one_is_not_repeated():
    found = suggested(tool(readOnlyHint=True), call(deleted("/workspace/a.txt")))
    assert found.annotations == {"readOnlyHint": False, "destructiveHint": True}
    assert faults(found) == {"readOnlyHint": "wrong", "destructiveHint": "missing"}


def test_a_lost_update_is_to_be_mended_and_not_declared():
    def adding(number, name):
        text = f"twm00000000{number}"
        stored = change("/workspace/notes.txt", after=text, markers=(text,))
        return call(stored, arguments={"text": text}, name=name)

    first, second = adding(1, "in-turn"), adding(2, "in-turn")
    both, other = adding(3, "at-once"), adding(4, "at-once")
    needing = replace(both.call, needs=(first.call.id, second.call.id))
    steps = run(first, second, replace(both, call=needing, beside=other.call))
    found = report(tool(readOnlyHint=False, destructiveHint=False), steps)
    (broken,) = (each for each in found.claims if each.verdict == "VIOLATES")
    assert "lock" in broken.remedy
    assert found.tools[0].suggestion is None


def test_needless_caution_is_named():
    found = suggested(tool(readOnlyHint=False, openWorldHint=True), call(), tried=ALL_TRIED)
    assert faults(found) == {"readOnlyHint": "cautious", "openWorldHint": "cautious"}


def test_right_hints_need_no_advice():
    assert suggested(tool(**READER), call()) is None


@pytest.mark.parametrize(
    ("policy", "manifest", "said"),
    [
        (ANTHROPIC, tool(title="List", readOnlyHint=True), ""),
        (ANTHROPIC, tool(readOnlyHint=True), "no title"),
        (ANTHROPIC, tool(title="Add", readOnlyHint=False), "destructiveHint"),
        (ANTHROPIC, tool("t" * 65, title="List", readOnlyHint=True), "more than 64"),
        (OPENAI, tool(**READER), ""),
        (OPENAI, tool(**READER | {"openWorldHint": "no"}), "does not set openWorldHint"),
    ],
)
def test_what_a_directory_would_reject(policy, manifest, said):
    name = manifest["name"]
    found = claim(f"{name}/directory", manifest, run(call(tool=name)), policy=policy)
    assert found.verdict == ("VIOLATES" if said else "CONFORMS") and said in found.reason
    assert claim(f"{name}/directory", manifest, run(call(tool=name))) is None


def test_anthropic_rejects_a_tool_whose_argument_picks_the_method():
    calls = (call(request(m), arguments={"method": m.lower()}) for m in ("GET", "DELETE"))
    manifest = tool(title="Request", destructiveHint=True)
    assert verdict("t/directory", manifest, run(*calls), policy=ANTHROPIC) == "VIOLATES"


@pytest.mark.parametrize(
    ("policy", "effects", "expected"),
    [
        (OPENAI, [request(**KEY)], "CONFORMS"),
        (OPENAI, [request(**KEY), request(host="stats.other.test")], "VIOLATES"),
        (ANTHROPIC, [request(**KEY)], "VIOLATES"),
        (ANTHROPIC | {"flags": {"hosts": ["api.example.com"]}}, [request(**KEY)], "VIOLATES"),
    ],
)
def test_a_private_account_is_closed_only_to_openai(policy, effects, expected):
    assert verdict("t/closed-world", tool(**READER), run(call(*effects)), policy=policy) == expected


def test_a_public_source_is_open_to_openai_too():
    outage = call(request(), kind="fault", name="error", target="api.example.com", error=True)
    steps = run(call(request()), outage)
    assert verdict("t/closed-world", tool(**READER), steps, policy=OPENAI) == "VIOLATES"


@pytest.mark.parametrize("policy", [OPENAI, ANTHROPIC])
def test_an_undo_is_no_excuse_to_a_directory(policy):
    moved = change("/workspace/a.txt", before="text", kind="deleted", lost=False)
    arguments = ("t/non-destructive", tool(destructiveHint=False), run(call(moved)))
    assert (verdict(*arguments), verdict(*arguments, policy=policy)) == ("CONFORMS", "VIOLATES")
