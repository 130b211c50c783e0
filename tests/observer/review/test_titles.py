import pytest

from toolwitness.review.outcome import server_title
from toolwitness_policies.trace import Server


@pytest.mark.parametrize(
    ("name", "version", "title"),
    [
        ("notes", "0.4.0", "notes 0.4.0"),
        ("notes", "1.27.1", "notes 0.4.0"),
        ("My Notes", "1.27.1", "My Notes (notes 0.4.0)"),
        ("notes", "0.1.0", "notes 0.1.0 (notes 0.4.0)"),
    ],
)
def test_the_version_of_its_sdk_is_not_shown_as_the_servers(name, version, title):
    packages = {"notes": "0.4.0", "mcp": "1.27.1"}
    server = Server(label="", name=name, version=version, package="notes 0.4.0", packages=packages)
    assert server_title(server) == title
