"""Python and JavaScript read into blocks, with their conditions and what they do."""

import base64
import json
from textwrap import dedent

import pytest

from toolwitness.source import code_of, read_source
from toolwitness.source.files import MAX_TEXT
from toolwitness.source.imports import imported_by
from toolwitness_policies.inside import Place

PYTHON = '''\
import os
LIMIT = 365

def get_loan(loan):
    """Reads a loan."""
    if not loan:
        return None
    if loan.age > LIMIT:
        os.remove(loan.path)
    return loan
'''
JAVASCRIPT = """\
import { unlinkSync } from "node:fs";
const LIMIT = 365;

function getLoan(loan) {
    // Reads a loan.
    if (!loan)
        return null;
    if (loan.age > LIMIT) {
        unlinkSync(loan.path); }
    return loan;
}
"""


def read_blocks(*arguments):
    return read_source(*arguments).blocks


def python(body, top=""):
    lines = "".join(f"    {line}\n" for line in dedent(body).splitlines())
    return read_blocks("s.py", f"{top}\nasync def f(self):\n{lines}")


def javascript(body, top=""):
    return read_blocks("s.js", f"{top}\nasync function f() {{\n{body}\n}}")


def compared(blocks):
    return [(c.name, c.operator, c.value) for block in blocks for c in block.compared]


def deeds(blocks):
    return [f"{o.deed} {o.method}".strip() for block in blocks for o in block.operations if o.deed]


@pytest.mark.parametrize(("file", "text"), [("s.py", PYTHON), ("s.js", JAVASCRIPT)])
def test_a_function_has_its_branches_and_the_rest_after_an_early_return(file, text):
    body, refusal, rest, old = read_blocks(file, text)
    assert [b.id for b in (body, refusal, rest, old)] == [
        f"{file}:{at}" for at in ("6:4", "7:8", "8:4", "9:8")
    ]
    assert (body.kind, body.head, body.last_line, body.function) == ("function", 4, 10, body.id)
    assert body.name in ("get_loan", "getLoan")
    assert (rest.kind, rest.condition, rest.parent) == ("rest", "loan", body.id)
    assert (old.parent, old.function, old.condition) == (rest.id, body.id, "loan.age > LIMIT")
    assert compared([old]) == [("age", ">", 365)]
    assert [(o.line, o.deed) for o in old.operations] == [(9, "deletes")]


@pytest.mark.parametrize(
    ("read", "top", "body", "expected"),
    [
        (python, "", "if 3 <= r['n']: pass", [("n", ">=", 3)]),
        (python, "S = ('a', 'b')", "if r.get('s') in S: pass", [("s", "in", v) for v in "ab"]),
        (python, "", "if s.lower() != 'x': return\ng()", [("s", "!=", "x"), ("s", "==", "x")]),
        (python, "", "if len(rows) > 2 * 50: pass", [("len(rows)", ">", 100)]),
        (python, "", "if '*' in a or b: pass", [("a", "contains", "*"), ("b", "==", True)]),
        (python, "class S:\n A = 'a'", "match k:\n case S.A | 'b': pass",
         [("k", "==", v) for v in "ab"]),
        (python, "", "if a < 1e999: pass", []),
        (javascript, "", "if (3 <= r['n']) g()", [("n", ">=", 3)]),
        (javascript, "const S = new Set(['a', 'b'])", "if (S.has(r?.s)) g()",
         [("s", "in", v) for v in "ab"]),
        (javascript, "", "if (!a.startsWith('x')) g()", [("a", "not startswith", "x")]),
        (javascript, "", r"if (a === '\x00\n') g()", [("a", "==", "\0\n")]),
        (javascript, "", "if (rows.length > -1) g()", [("len(rows)", ">", -1)]),
        (javascript, "const S = {A: 'a'}", "switch (k) { case S.A: case 'b': g(); break }",
         [("k", "==", v) for v in "ab"]),
    ],
)  # fmt: skip
def test_the_constants_of_a_condition(read, top, body, expected):
    assert compared(read(body, top)) == expected


@pytest.mark.parametrize(
    ("read", "top", "body", "expected"),
    [
        (python, "", "open(p, 'a').write(x)", ["writes"]),
        (python, "", "open(p).read().replace('a', 'b'); rows.remove(x)", []),
        (python, "", "names = {n for n in rows}; names.unlink()", []),
        (python, "from shutil import rmtree as wipe", "wipe(p)", ["deletes"]),
        (python, "", "(root / name).write_text(x)", ["writes"]),
        (python, "import subprocess", "subprocess.run(a).stdout.strip()", ["runs"]),
        (python, "import httpx", "async with httpx.AsyncClient() as c:\n await c.delete(u)",
         ["sends DELETE"]),
        (python, "import requests", "r = requests.get(u).json()\nr.get('a')", ["sends GET"]),
        (python, "import requests", "requests.get(u).json().get('a')", ["sends GET"]),
        (python, "", "await self.api().put(f'{BASE}/loans'); queue.put('a')", ["sends PUT"]),
        (python, "import os", "await asyncio.to_thread(os.remove, p)", ["deletes"]),
        (python, "", "no = ['DROP TABLE', 'DELETE FROM']; run('DELETE FROM ' + t)", ["deletes"]),
        (python, "Q = 'DELETE FROM t'", "db.execute(Q)", ["deletes"]),
        (python, "", "db.execute(f'update {t} set a = 1')", ["writes"]),
        (python, "", "db.execute('INSERT OR REPLACE INTO t VALUES (1)')", ["writes"]),
        (python, "", "fetch(names)", []),
        (python, "", "say('Delete from the list'); q.startswith('DROP TABLE')", []),
        (javascript, "const fs = require('fs')", "await fs.promises.writeFile(p)", ["writes"]),
        (javascript, "const fs_1 = require('node:fs')", "(0, fs_1.rmSync)(p)", ["deletes"]),
        (javascript, "const p_1 = require('fs/promises')", "await (0, p_1.rm)(p)", ["deletes"]),
        (javascript, "const {exec: e} = require('child_process'); const r = promisify(e)", "r(c)",
         ["runs"]),
        (javascript, "import * as fs from 'fs/promises'", "await fs.readFile(p); /a/.exec(s)", []),
        (javascript, "", "const r = await fetch(u, {method: 'PUT'}); r.json()", ["sends PUT"]),
        (javascript, "import axios from 'axios'; const api = axios.create()", "api.post(u)",
         ["sends POST"]),
        (javascript, "", "db.prepare(`DELETE FROM ${t}`).run()", ["deletes"]),
    ],
)  # fmt: skip
def test_what_a_block_does(read, top, body, expected):
    assert deeds(read(body, top)) == expected


def test_a_callback_and_a_short_circuit_are_blocks():
    body, callback, guarded = javascript("g(); rows.forEach((r) => { h(); r.old && fetch(r) })")
    assert (callback.kind, callback.within) == ("function", body.id)
    assert (guarded.condition, deeds([guarded])) == ("r.old", ["sends"])


def test_columns_count_as_each_runtime_does():
    assert python("if a == '😀': g()")[1].id == "s.py:3:20"
    assert javascript("if (a == '😀') g()")[1].id == "s.js:3:15"


COMPILED = "function f(a) {\n    if (a)\n        g();\n}\n"
MAP = {"version": 3, "sources": ["../src/s.ts"], "mappings": "AAEA;IACA;QAEA;AACA"}


def test_a_source_map_is_followed_whether_beside_the_file_or_inline():
    held = json.dumps({**MAP, "sourcesContent": ["the original"]})
    inline = "//# sourceMappingURL=data:application/json;base64,"
    inline += base64.b64encode(held.encode()).decode()
    for source in read_source("d/s.js", COMPILED, held), read_source("d/s.js", COMPILED + inline):
        code = code_of([source], ["d/s.js:3:8", "elsewhere.js:1:0", "nonsense"])
        assert [(b.id, b.place.line) for b in code.blocks] == [("d/s.js:2:4", 4), ("d/s.js:3:8", 6)]
        assert code.sources == {"src/s.ts": "the original"}
        assert code.places == {"d/s.js:3:8": Place(file="src/s.ts", line=6)}


def test_an_original_that_the_map_lacks_is_read_or_else_rebuilt():
    read = read_source("d/s.js", COMPILED, json.dumps(MAP), {"src/s.ts": "on disk"}.get)
    assert (read.sources, read.rebuilt) == ({"src/s.ts": "on disk"}, ())
    rebuilt = read_source("d/s.js", COMPILED, json.dumps(MAP))
    assert rebuilt.sources["src/s.ts"].split("\n")[5].strip() == "g();"
    assert rebuilt.rebuilt == ("src/s.ts",)


@pytest.mark.parametrize(
    "broken",
    ["{", "[]", "[" * 9999, {"mappings": "A?"}, {"mappings": "AAg" * 3 + ",ACAA"}, {"sources": 1}],
    ids=range(6),
)
def test_a_broken_map_leaves_the_file_as_it_runs(broken):
    text = broken if isinstance(broken, str) else json.dumps(MAP | broken)
    assert {block.place.file for block in read_blocks("d/s.js", COMPILED, text)} == {"d/s.js"}


def test_a_map_names_no_file_outside_the_root():
    text = json.dumps(MAP | {"sources": ["../../../../s.ts"]})
    assert read_blocks("d/s.js", COMPILED, text)[0].place.file == "s.ts"


def test_bundled_dependencies_are_not_own_code():
    text = "// node_modules/a/a.js\nfunction a() { g() }\n// src/b.ts\nfunction b() { g() }"
    assert [block.name for block in read_blocks("s.js", text)] == ["b"]
    assert read_source("s.js", text).sources == {"s.js": "\n\n// src/b.ts\nfunction b() { g() }"}


def test_a_function_may_begin_with_a_line_that_the_map_lacks():
    compiled = COMPILED.replace("{\n", "{\n    var _a;\n")
    mapped = json.dumps(MAP | {"mappings": MAP["mappings"].replace(";", ";;", 1)})
    assert [block.place.line for block in read_blocks("d/s.js", compiled, mapped)] == [4, 6]


def test_minified_code_is_unfolded_so_that_each_statement_has_a_line():
    text = "".join(f'function f{n}(b){{if(b=="\U0001f600")c({n});return b}}' for n in range(99))
    code = code_of([read_source("s.js", text)])
    lines = code.sources["s.js (unfolded)"].split("\n")
    branches = [block for block in code.blocks if "==" in block.condition[:4]]
    assert len(branches) == 99
    assert lines[branches[98].place.line - 1] == 'if(b=="\U0001f600")c(98);'


@pytest.mark.parametrize(
    ("file", "text", "why"),
    [
        ("s.js", "function (", "not plain JavaScript"),
        ("s.js", "function f() {" + "[\n" * 5000 + "]\n" * 5000 + "}", "nested too deeply"),
        ("s.py", "def f(:\0", "not Python"),
        ("s.py", "def f():\n return " + "a+" * 5000 + "a", "nested too deeply"),
        ("s.py", "#" * (MAX_TEXT + 1), "more than"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_read_says_why(file, text, why):
    code = code_of([read_source(file, text)])
    assert not code.blocks
    assert why in code.absent


def test_only_imports_of_own_files_are_followed():
    text = "import os, json\nimport httpx\nfrom . import a\nfrom ..b import f\nfrom pkg.c import g"
    own = ["pkg/tools/a.py", "pkg/b.py", "pkg/c.py"]
    assert imported_by("pkg/tools/s.py", text, among_libraries=True) == own
    assert imported_by("s.py", "import os\nfrom store import purge") == ["store.py"]
    text = "import {a} from './a.js'; require('../../out.js'); import z from 'zod'"
    assert imported_by("dist/s.js", text) == ["dist/a.js"]


@pytest.mark.parametrize("name", ["a.jsx", "a.tsx"])
def test_a_file_for_jsx_is_not_taken_for_python(name):
    assert read_source(name, "function f(a) { if (a) { g() } }").blocks


@pytest.mark.parametrize(
    "blocks",
    [
        lambda: python('return [p for p in self.all if p["state"] == "open"]'),
        lambda: javascript('return all.filter((p) => p.state === "open");'),
        lambda: javascript('return all.find(function (p) { log(p); return p.state === "open"; });'),
    ],
)
def test_a_block_knows_what_it_picks_items_by(blocks):
    assert [(c.name, c.operator, c.value) for c in blocks()[0].picks] == [("state", "==", "open")]
