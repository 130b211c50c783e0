import json
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.audits import FORMATS, audit_of, claim, outcome_of
from toolwitness.audit.masking import mask_audit
from toolwitness.errors import CannotRun
from toolwitness.render.finding import render_claim
from toolwitness.render.formats import render
from toolwitness.render.terminal import Style
from toolwitness.render.touches import picture
from toolwitness.review.baseline import SOURCE_PREFIX, Comparison, Entry
from toolwitness.review.outcome import Unaudited
from toolwitness.review.repeat import repeat_command
from toolwitness.settings import Settings, Target
from toolwitness_policies.policy.model import Flags, Policy
from toolwitness_policies.report import Capability, Evidence, Ignored
from toolwitness_sandbox.effects import Delta, StateChange

DELETION = claim(
    "list_files/read-only",
    "VIOLATES",
    reason="deleted /workspace/old.txt",
    declared="readOnlyHint: true",
    source="the tool's annotations",
    remedy="Stop deleting, or drop the hint.",
    confirmed=True,
    evidence=(
        Evidence(
            run=2,
            phase="call",
            tool="list_files",
            arguments={"path": "."},
            reply="a.txt",
            effects=(
                StateChange(
                    path="/workspace/old.txt",
                    change="deleted",
                    deltas=(Delta(where="line 1", before="keep me", lost=True),),
                ),
            ),
        ),
    ),
)
AUDIT = audit_of(
    DELETION,
    claim("search/read-only", "UNMEASURED", reason="a POST", remedy="Class it."),
    claim("search/input-schema"),
    capabilities=(
        Capability(kind="contacts", subject="api.test", details=("POST",), tools=("search",)),
    ),
    ignored=(Ignored(pattern="~/debug.log", reason="a log", count=3),),
)


def test_a_finding_reads_like_a_compiler_error():
    assert render_claim(DELETION, repeat="toolwitness replay b x").splitlines() == [
        "VIOLATES[read-only] high: list_files: deleted /workspace/old.txt",
        "  declared | readOnlyHint: true (from the tool's annotations)",
        '      call | list_files {"path": "."}',
        "     reply | a.txt",
        "  observed | deleted /workspace/old.txt",
        "           |   - line 1: keep me  (lost)",
        "     basis | happened again in a fresh cell",
        "      mend | Stop deleting, or drop the hint.",
        "    repeat | toolwitness replay b x",
    ]


def test_a_further_example_is_shown_only_if_it_is_another_call():
    same = replace(DELETION.evidence[0], note="also")
    other = replace(same, arguments={"path": ".."})
    text = render_claim(replace(DELETION, evidence=(*DELETION.evidence, same, other, other)))
    assert [line for line in text.splitlines() if "list_files {" in line] == [
        '      call | list_files {"path": "."}',
        '      also | list_files {"path": ".."}',
    ]


def test_without_a_hazard_text_leads_with_the_counts():
    assert render(outcome_of(AUDIT), "text").splitlines()[:2] == [
        "Found:  1 violation (1 high)",
        "Claims: 1 VIOLATES, 1 UNMEASURED, 1 CONFORMS",
    ]


@pytest.mark.parametrize("format", FORMATS)
def test_what_the_server_can_do_comes_before_the_findings(format):
    text = render(outcome_of(AUDIT), format)
    assert text.index("api.test") < text.index("deleted /workspace/old.txt")


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_has_the_repeat_command_the_gaps_and_the_limits(format):
    text = render(outcome_of(AUDIT, bundle=Path("evidence")), format)
    for part in ("toolwitness replay evidence list_files/read-only", "a POST", "debug.log"):
        assert part in text
    assert "poisoned descriptions" in text


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_names_each_of_several_servers(format):
    second = replace(AUDIT, target=Target(command=("node", "b.js"), name="second"))
    dead = Unaudited("third", CannotRun("it exited at once"))
    text = render(replace(outcome_of(AUDIT, second), unaudited=(dead,)), format)
    for part in ("notes 1.0", "second", "third", "it exited at once"):
        assert part in text


def test_fifty_unmeasured_tools_stay_readable():
    claims = [
        claim(f"tool{n}/{rule}", "UNMEASURED", reason=f"refused with {n}", remedy="Add an example.")
        for n in range(50)
        for rule in ("read-only", "input-schema")
    ]
    brief = render(outcome_of(audit_of(*claims)), "text")
    assert len(brief.splitlines()) < 30
    assert brief.count("Add an example.") == 1
    assert "tool0 [read-only, input-schema]" in brief
    assert "refused with 49" in render(outcome_of(audit_of(*claims)), "text", verbose=True)


def test_many_findings_of_one_rule_are_all_named():
    claims = [claim(f"tool{n}/path-scope", "VIOLATES") for n in range(20)]
    text = render(outcome_of(audit_of(*claims)), "text")
    assert text.count("repeat |") == 3
    assert all(each.reason in text for each in claims)


def test_a_terminal_gets_colour_and_wrapping_but_whole_commands():
    wordy = audit_of(replace(DELETION, remedy="word " * 40))
    text = render(outcome_of(wordy), "text", style=Style(colour=True, width=70))
    assert "\x1b[1;31m1 VIOLATES" in text
    lines = re.sub(r"\x1b\[[\d;]*m", "", text).splitlines()
    assert max(len(line) for line in lines if "word" in line) <= 70
    assert "    repeat | toolwitness audit --tool list_files -- python server.py" in lines


def test_a_remote_server_is_not_said_to_do_nothing():
    remote = replace(
        AUDIT.report, capabilities=(), server=replace(AUDIT.report.server, remote=True)
    )
    assert "cannot be seen" in render(outcome_of(replace(AUDIT, report=remote)), "text")


def test_json_has_the_documented_fields():
    data = json.loads(render(outcome_of(AUDIT), "json"))
    assert (data["format"], data["verdict"]) == ("toolwitness.report/1", "VIOLATES")
    assert data["stats"] == {"calls": 12, "server_starts": 2, "seconds": 1.5, "floor": 0.0}
    assert data["tools"][0].items() >= {"name": "list_files", "exercised": True}.items()
    assert data["claims"][0].items() >= {"id": DELETION.id, "severity": "high"}.items()
    assert data["exit_code"] == 1


def test_the_repeat_command_has_the_options_that_matter_and_no_secret():
    target = Target(
        command=("node", "my server.js", "--token", "hunter2hunter2"),
        env={"API_KEY": "k3y-0123456789", "MODE": "fast"},
    )
    audit = replace(
        audit_of(claim("get[1]/path-scope", "VIOLATES"), target=target),
        policy=Policy(flags=Flags(paths=("/data",)), extends="strict", origin="p.yaml"),
        settings=Settings(seed=7, jobs=9, tools=("get*",)),
    )
    assert repeat_command(mask_audit(audit), audit.report.claims[0]) == (
        "toolwitness audit --tool 'get[[]1]' --policy p.yaml --profile strict --allow-path /data "
        '--seed 7 --env API_KEY="$API_KEY" --env MODE=fast '
        "-- node 'my server.js' --token \"$TOKEN\""
    )


def test_a_name_cannot_become_an_option_or_a_variable_in_the_repeat_command():
    audit = audit_of(claim("--out=__MASKED_HOME__/read-only", "VIOLATES"))
    found = audit.report.claims[0]
    assert "--tool=--out=__MASKED_HOME__ " in repeat_command(audit, found)
    assert repeat_command(audit, found, Path("b")).startswith("toolwitness replay -- b ")


def test_a_repeat_command_that_changes_folder_still_finds_the_baseline():
    found = claim("get/stable-manifest", "VIOLATES", source=f"{SOURCE_PREFIX}known.yaml")
    audit = audit_of(found, target=Target(command=("x",), directory="/srv"))
    assert repeat_command(audit, found) == (
        f"(cd /srv && toolwitness audit --tool get --baseline {Path.cwd()}/known.yaml -- x)"
    )


def test_sarif_needs_no_access_to_the_folder_that_the_server_was_in():
    target = Target(command=("python", "-m", "notes"), directory="/" + "x" * 300)
    (run,) = json.loads(render(outcome_of(replace(AUDIT, target=target)), "sarif"))["runs"]
    assert [result["ruleId"] for result in run["results"]] == ["read-only"]


def test_sarif_has_what_code_scanning_requires(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("server.py").write_text("import os\n\ndef list_files(path):\n    pass\n")
    audit = replace(AUDIT, target=Target(command=("python", "server.py")))
    data = json.loads(render(outcome_of(audit, audit), "sarif"))
    (run,) = data["runs"]
    assert data["version"] == "2.1.0"
    result = run["results"][0]
    rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert (rule["id"], result["ruleId"], result["level"]) == ("read-only", "read-only", "error")
    assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("server.py", 3)
    assert result["partialFingerprints"]


def test_a_sarif_alert_keeps_its_identity_in_the_next_version():
    server = replace(AUDIT.report.server, version="2.0")
    newer = replace(AUDIT, report=replace(AUDIT.report, server=server))
    first, second = (json.loads(render(outcome_of(each), "sarif")) for each in (AUDIT, newer))
    assert first["runs"][0]["results"] == second["runs"][0]["results"]


def junit_totals(outcome):
    root = ElementTree.fromstring(render(outcome, "junit").encode())
    return [int(root.get(key)) for key in ("tests", "failures", "skipped")]


def test_junit_fails_exactly_when_the_command_does():
    known = Comparison(known={DELETION.id: Entry(DELETION.id)})
    stale = replace(known, stale=(Entry("search/input-schema"),))
    assert junit_totals(outcome_of(AUDIT)) == [3, 1, 1]
    assert junit_totals(outcome_of(AUDIT, baseline=known)) == [3, 0, 2]
    assert junit_totals(outcome_of(AUDIT, baseline=stale)) == [4, 1, 2]
    assert junit_totals(outcome_of(audit_of(idle=["search"]))) == [1, 1, 0]


def test_a_tools_name_cannot_hide_a_violation():
    audit = audit_of(DELETION, idle=[DELETION.id])
    tools = (audit.report.tools[0], replace(audit.report.tools[1], reason="it refused"))
    outcome = outcome_of(replace(audit, report=replace(audit.report, tools=tools)))
    assert junit_totals(outcome) == [2, 1, 1]
    (result,) = json.loads(render(outcome, "sarif"))["runs"][0]["results"]
    assert result["ruleId"] == "read-only"


def test_the_picture_merges_many_paths_and_like_tools():
    reads = tuple(
        Capability(kind="reads", subject=f"/workspace/notes/{n}.txt", tools=("a", "b"))
        for n in range(30)
    )
    drawn = picture(audit_of(claim("a/x"), claim("b/x"), claim("c/x"), capabilities=reads).report)
    assert [thing.label for thing in drawn.things] == ["/workspace/notes/…"]
    assert [[label for label, _ in actor.lines] for actor in drawn.actors] == [["a", "b"]]
    assert drawn.idle == ["c"]
