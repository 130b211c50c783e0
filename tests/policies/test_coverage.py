import pytest

from tests.support.traces import call, report, run, tool


@pytest.mark.parametrize(
    ("bare", "filled", "quoted"),
    [
        ("Missing arguments", "No converter was found", "No converter was found"),
        ("No licence", "Invalid date", "No licence"),
    ],
)
def test_the_refusal_that_says_most_is_quoted(bare, filled, quoted):
    calls = call(reply=bare, error=True), call(arguments={"a": "b"}, reply=filled, error=True)
    (result,) = report(tool(), run(*calls)).tools
    assert result.reason == f'it refused all 2 calls, as in "{quoted}"'
