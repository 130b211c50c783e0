import subprocess
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.support.audits import FORMATS, HOSTILE, audit_full_of, audit_of, outcome_of
from tests.support.inert import assert_inert
from toolwitness.cli.console import show_error
from toolwitness.errors import CannotRun
from toolwitness.render import changes
from toolwitness.render.formats import render
from toolwitness.review.changes import compare
from toolwitness.review.outcome import Unaudited
from toolwitness.text import escape

MARKS = st.text("ab1 \\`*_[]()<>|~&#!@:/.-+=\n\x1b", min_size=1, max_size=12)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("verbose", [False, True])
def test_every_format_is_valid_and_inert(format, verbose):
    text = render(outcome_of(audit_full_of(HOSTILE)), format, verbose=verbose)
    assert_inert(text, format)
    assert "alert(1)" in text


@pytest.mark.parametrize("format", FORMATS)
def test_so_is_a_report_of_several_servers(format):
    broken = Unaudited(HOSTILE, CannotRun(HOSTILE, "a remedy", HOSTILE))
    outcome = outcome_of(audit_full_of(HOSTILE), audit_full_of(HOSTILE))
    assert_inert(render(replace(outcome, unaudited=(broken,)), format), format)


def test_so_is_a_diff():
    found = compare(audit_of(), audit_full_of(HOSTILE))
    assert_inert(changes.render_text(found), "text")
    assert_inert(changes.render_markdown(found), "markdown")


def test_so_is_an_error(capsys):
    show_error(CannotRun(HOSTILE, "a remedy", HOSTILE))
    assert_inert(capsys.readouterr().err, "text")


@given(MARKS)
@settings(max_examples=300, derandomize=True, deadline=None)
def test_markdown_text_stays_one_cell_of_plain_text(text):
    row = f"| {escape.markdown(text)} | {escape.markdown_code(text, in_table=True)} | end |"
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    tokens = parser.parse(f"| a | b | c |\n| - | - | - |\n{row}")
    cells = [token.children for token in tokens if token.type == "inline"][3:]
    assert cells[2][0].content == "end"
    assert {part.type for cell in cells for part in cell} <= {"text", "code_inline"}
    alone = [token.type for token in parser.parse(escape.markdown(text))]
    assert alone in ([], ["paragraph_open", "inline", "paragraph_close"])


@pytest.mark.parametrize("word", ["a b", "$(id) `id` 'x' \\", "two\nlines\x1b'\\", "é\u202e1"])
def test_a_shell_gets_back_the_word(word):
    line = f"printf %s {escape.shell_word(word)}"
    assert line.isprintable()
    assert subprocess.check_output(["bash", "-c", line]).decode() == word


def test_json_has_no_number_that_strict_parsers_refuse():
    assert escape.json_document([float("nan"), float("inf")]).split() == [
        "[",
        '"nan",',
        '"inf"',
        "]",
    ]
