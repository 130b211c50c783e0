"""A section for each server, and paths in a server's own install."""

from dataclasses import replace

import pytest

from tests.support.traces import SETTING, call, change, report, run, tool
from toolwitness_policies.errors import PolicyError
from toolwitness_policies.policy.loader import load_policy
from toolwitness_policies.policy.tool_names import check_servers, unmatched_among

TEXT = """
scope: {hosts: [shared.example], programs: []}
ignore: [{path: /all.log, reason: log}]
servers:
  notes:
    scope: {hosts: [notes.example]}
    ignore: [{path: /notes.log, reason: log}]
    tools:
      get: {expect: {read_only: true}}
"""


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "policy.yaml").write_text(TEXT)
    return load_policy(tmp_path / "policy.yaml")


def test_a_section_is_laid_over_what_all_share(policy):
    notes, other = policy.for_server("notes"), policy.for_server("other")
    assert (notes.scope.hosts, notes.scope.programs) == (("notes.example",), ())
    assert [each.path for each in notes.ignore] == ["/notes.log", "/all.log"]
    assert (other.scope.hosts, other.tools) == (("shared.example",), {})


def test_a_name_that_matches_nothing_is_an_error_with_its_line(policy):
    with pytest.raises(PolicyError, match=r"policy\.yaml:5.*no server is notes"):
        check_servers(policy, ["memos"])
    (error,) = unmatched_among(policy, {"notes": ["list"], "other": ["get"]})
    assert "policy.yaml:9" in error.cause


@pytest.mark.parametrize(("file", "expected"), [("store.json", "CONFORMS"), ("a.js", "VIOLATES")])
def test_a_path_in_the_install_holds_wherever_that_is(file, expected):
    setting = replace(SETTING, installation=("/cache/notes-2.0",))
    wrote = change(f"/cache/notes-2.0/{file}", after="text", kind="created")
    policy = {"scope": {"paths": ["<install>/store.json"]}}
    found = report(tool(), run(call(wrote)), policy=policy, setting=setting)
    assert [each.verdict for each in found.claims if each.id == "t/path-scope"] == [expected]
    assert [each.subject for each in found.capabilities] == [f"<install>/{file}"]
