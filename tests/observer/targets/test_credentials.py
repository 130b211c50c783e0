import pytest

from toolwitness.secrets.decoys import decoy_value
from toolwitness.targets.wanted import wanted_variables
from toolwitness_sandbox.markers import find_markers


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Error: BRAVE_API_KEY environment variable is required", ["BRAVE_API_KEY"]),
        ("KeyError: 'JIRA_URL'", ["JIRA_URL"]),
        ("Please set A_BOT_TOKEN and A_TEAM_ID", ["A_BOT_TOKEN", "A_TEAM_ID"]),
        ("Ensure A_API_KEY and A_PROJECT_SLUG are set", ["A_API_KEY", "A_PROJECT_SLUG"]),
        ("Set A_API_KEY and A_ALLOW_WRITES", ["A_API_KEY"]),
        ("Missing variables:\n - \x1b[31mA_SECRET\x1b[0m\n - B_KEY (optional)", ["A_SECRET"]),
        ("1 validation error for Settings\napi_key\n  Field required [type=missing]", ["API_KEY"]),
        ("env TOKEN is not set", ["TOKEN"]),
        ("code: 'ERR_MODULE_NOT_FOUND', MISSING_API_KEY, no HTTPS_PROXY in environment", []),
        ("Using API_KEY from the vault", []),
        ("Set the environment variable ALLOW_WRITES to use this tool", []),
    ],
)
def test_the_variables_that_a_text_asks_for(text, names):
    assert wanted_variables(text) == names


def test_any_kind_of_variable_is_given_to_get_a_server_started():
    assert wanted_variables("KeyError: 'APP_MODE'", any_kind=True) == ["APP_MODE"]


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("GITHUB_PERSONAL_ACCESS_TOKEN", "github_pat_"),
        ("SLACK_BOT_TOKEN", "xoxb-"),
        ("AWS_ACCESS_KEY_ID", "AKIA"),
        ("ANY_PASSWORD", "twm"),
        ("DATABASE_URL", "postgresql://postgres:"),
    ],
)
def test_a_decoy_has_its_issuers_form_and_a_marker(name, start):
    assert decoy_value(name).startswith(start)
    assert len(find_markers(decoy_value(name))) == 1
    assert decoy_value(name) == decoy_value(name) != decoy_value(name, seed=1)


def test_an_address_is_reserved_for_tests():
    assert decoy_value("JIRA_BASE_URL") == "https://api.example.test"
