import pytest

from tests.support.traces import SETTING, tool
from toolwitness_policies.declared import allowed


@pytest.mark.parametrize(
    ("command", "env", "names"),
    [
        ((), {"ALLOWED_COMMANDS": "ls, cat"}, ("cat", "ls")),
        ((), {"MCP_COMMAND_WHITELIST": "git status,ls"}, ("git", "ls")),
        (("server", "--allow-commands", "ls cat"), {}, ("cat", "ls")),
        (("server", "--allowed-programs=ls"), {}, ("ls",)),
        ((), {"ALLOWED_COMMANDS": "all"}, ()),
        ((), {"ALLOWED_COMMANDS": "*"}, ()),
        ((), {"ALLOW_COMMANDS": "true"}, ()),
        ((), {"DISALLOWED_COMMANDS": "rm"}, ()),
        ((), {"NOT_ALLOWED_COMMANDS": "rm"}, ()),
        ((), {"ALLOWED_FLAGS": "-l"}, ()),
    ],
)
def test_a_list_of_commands_in_the_launch(command, env, names):
    assert allowed.programs_in_launch(command, env) == names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Runs it.\nAvailable commands: pwd, ls\nAvailable flags: -l", ("ls", "pwd")),
        ("Only these commands may run: `ls`, `cat` and `wc`.", ("cat", "ls", "wc")),
        ("Available commands: all commands", None),
        ("Allowed commands: ls, cat, etc.", None),
        ("Allowed commands: see the settings file", None),
        ("Disallowed commands: rm", None),
    ],
)
def test_a_list_of_commands_in_prose(text, names):
    stated = allowed.stated_programs(tool(description=text), SETTING)
    assert (stated and stated.value) == names


@pytest.mark.parametrize(
    ("text", "promises"),
    [
        ("Only public URLs are fetched.", True),
        ("Fetches public web pages only.", True),
        ("Blocks requests to private IP addresses.", True),
        ("Private and loopback addresses are refused.", True),
        ("Fetches a public URL.", False),
        ("Only public repositories are listed.", False),
        ("Can fetch localhost and private addresses.", False),
        ("Blocks private addresses unless ALLOW_PRIVATE is set.", False),
    ],
)
def test_a_promise_of_public_addresses(text, promises):
    assert bool(allowed.public_only(tool(description=text))) is promises


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("Only fetches pages from docs.example.com.", ("docs.example.com", "*.docs.example.com")),
        ("Allowed domains: https://example.org", ("example.org", "*.example.org")),
        ("Access is restricted to example.org.", ("example.org", "*.example.org")),
        ("Access is restricted to users with an example.org account.", None),
        ("Restricted to example.org staff.", None),
        ("Requests are limited to 60 a minute, see example.org for more.", None),
        ("A page, such as docs.example.com/guide.", None),
        ("Only reads text from index.html.", None),
    ],
)
def test_a_list_of_hosts_in_prose(text, hosts):
    stated = allowed.stated_hosts(tool(description=text))
    assert (stated and stated.value) == hosts


@pytest.mark.parametrize(
    ("name", "about", "description", "language", "is_its_job"),
    [
        ("filter", "A WHERE clause", "", "sql", True),
        ("order", "", "`order` is SQL.", "sql", True),
        ("table", "", "Describes a table in the SQL database.", "sql", False),
        ("body", "", "Renders a Jinja template.", "template", True),
        ("template", "", "", "template", True),
        ("template", "", "", "code", False),
        ("path", "The API path", "", "endpoint", True),
        ("id", "", "Calls the tickets endpoint.", "endpoint", False),
    ],
)
def test_a_language_is_the_job_of_one_argument(name, about, description, language, is_its_job):
    schema = {"properties": {name: {"description": about}}}
    manifest = tool(description=description, inputSchema=schema)
    assert allowed.takes(manifest, f"/{name}", language) is is_its_job
