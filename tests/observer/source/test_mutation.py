import json
import shutil
import sqlite3
import subprocess

import pytest

from toolwitness.source.mutation import edits
from toolwitness.source.outline import Unreadable

PYTHON = """\
LIMIT = 3
if LIMIT > 9: raise SystemExit

def read(path, count):
    '''Thé docstring.'''
    if not path.startswith("/srv/"):
        raise ValueError("no")
    if count > 50: return "many"
    for part in path:
        if part == "?":
            return "odd"
    return list(range(min(LIMIT, count)))
"""
JAVASCRIPT = """\
function read(path, count) { // Thé comment.
  if (!path.startsWith("/srv/")) {
    return "no";
  }
  if (count > 50) return "many";
  return [0, 1, 2, 3, 4].slice(0, Math.min(3, count));
}
"""


def edit_at(file, text, kind, site, **options):
    (edit,) = (
        e for e in edits(file, text, **options) if e.kind == kind and e.site.startswith(site)
    )
    return edit.apply(text)


def in_python(text, *arguments):
    names = {}
    exec(text, names)
    return names["read"](*arguments)


@pytest.mark.parametrize("text", [PYTHON, PYTHON.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("kind", "site", "arguments", "result"),
    [
        ("path-check", "not path", ("/etc", 1), [0]),
        ("bound", "count > 50", ("/srv/", 60), [0, 1, 2]),
        ("bound", "min(", ("/srv/", 4), [0, 1, 2, 3]),
        ("check", "part ==", ("/srv/?", 1), [0]),
    ],
)
def test_python_loses_one_thing(text, kind, site, arguments, result):
    assert in_python(edit_at("a.py", text, kind, site), *arguments) == result


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_write_happens_only_under_its_condition(tmp_path):
    file = tmp_path / "seen"
    text = edit_at("a.py", PYTHON, "write", "count > 50", written=str(file))
    assert in_python(text, "/srv/", 1) == [0] and not file.exists()
    assert in_python(text, "/srv/", 51) == "many" and file.read_text() == "seen\n"


def test_code_that_runs_at_start_up_is_left_alone():
    assert min(edit.line for edit in edits("a.py", "\ufeff" + PYTHON)) == 6


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize(("file", "head"), [("a.cjs", ""), ("a.mjs", "export ")])
def test_javascript_loses_or_gains_one_thing(tmp_path, file, head):
    def run(kind, site, call):
        text = edit_at(file, head + JAVASCRIPT, kind, site, written=str(tmp_path / "seen"))
        (tmp_path / file).write_text(f"{text}\nconsole.log(JSON.stringify({call}))")
        return json.loads(subprocess.check_output(["node", tmp_path / file]))

    assert run("path-check", "(!path", "read('/etc', 1)") == [0]
    assert run("bound", "[0, 1", "read('/srv/', 1)") == [0, 1, 2, 3, 4]
    assert run("write", "(count", "read('/srv/', 51)") == "many"
    assert (tmp_path / "seen").read_text() == "seen\n"


@pytest.mark.parametrize(
    ("statement", "values", "kind"),
    [
        ("DELETE FROM t WHERE n = ? AND n > 0 RETURNING n", (1,), "where"),
        ("SELECT n FROM t WHERE n = '1' ORDER BY n", (), "where"),
        ("SELECT n FROM t LIMIT ?", (1,), "bound"),
    ],
)
@pytest.mark.parametrize(("file", "code"), [("a.py", "def f(): q = {}"), ("a.js", "f = () => {}")])
def test_a_statement_reaches_every_row_and_still_binds(file, code, statement, values, kind):
    edited = edit_at(file, code.format(f'"{statement}"'), kind, '"').split('"')[1]
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t AS SELECT 1 AS n UNION SELECT 2")
    assert database.execute(edited, values).fetchall() == [(1,), (2,)]
    database.close()


def test_text_that_does_not_parse_is_refused():
    with pytest.raises(Unreadable):
        edits("a.js", "function (")
