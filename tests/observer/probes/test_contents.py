"""The lines that are made from a server's own patterns."""

import pytest

from toolwitness.probes.contents import sought_lines
from toolwitness_policies.inside import Code


def lines(file, text):
    return sought_lines(Code(sources={file: text}), [file]).splitlines()


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.py", r'DUE = re.compile(r"^- \[(x| )\] ?(.*?)$")'),
        ("a.js", r"const due = /^- \[(x| )\] ?(.*?)$/;"),
        ("a.ts", r"const due: RegExp = /^- \[(?<mark>x| )\] ?(.*?)$/;"),
    ],
)
def test_each_part_and_alternative_is_there(file, text):
    assert lines(file, text) == ["- [x] a", "- [ ] b", "- [x] c"]


@pytest.mark.parametrize(
    "pattern",
    [
        "Qq8xK2mP9vL4nR7t",
        "Correct-Horse-Battery7",
        "https://shop.example/a",
        "(?a)(?u)x",
        "(",
        r"(a{4000})\1{4000}|x",
        r"[^\w\s!-~]{4000}",
    ],
)
def test_a_key_an_address_or_an_unwritable_pattern_gives_no_line(pattern):
    assert lines("a.py", f"re.match({pattern!r}, text)") == []
