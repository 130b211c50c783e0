"""`--since` keeps a verdict only where a whole audit would give the same."""

import shutil
from dataclasses import replace
from itertools import count

import pytest

from tests.support.kept_worker import kept_worker
from tests.support.node_script import NODE
from tests.support.scripts import calls_of, write_server
from tests.support.traces import call, run
from toolwitness import audit_server, read_result
from toolwitness.audit.engine import run_audit
from toolwitness.audit.result import Since
from toolwitness.audit.since.behaviour import Behaviour
from toolwitness.audit.since.comparison import Comparison
from toolwitness.bundle.manifest import find_damage, read_manifest
from toolwitness.bundle.read import read_bundle, read_since
from toolwitness.settings import Settings, Target
from toolwitness.source.mutation import edits
from toolwitness_policies.policy.model import Policy

pytestmark = pytest.mark.slow

DESK = """
import functools, sqlite3
HERE = os.path.dirname(__file__)
LIMIT = json.load(open(HERE + "/limit.json"))
db = sqlite3.connect("desk.db", isolation_level=None)
db.execute("CREATE TABLE IF NOT EXISTS notes (title TEXT PRIMARY KEY, log TEXT)")
memory = {}

def checked(text):
    if len(text) > 200:
        raise ValueError("too long")
    return text

def motto():
    return "be brief"

@functools.cache
def unit():
    return "letters"

MOTTO = motto()

@server.tool({"title": STRING}, destructive=False)
def add_note(title):
    db.execute("INSERT OR IGNORE INTO notes VALUES (?, '/dev/null')", (checked(title),))
    return {"title": title}

@server.tool(read_only=True)
def list_notes():
    for (log,) in db.execute("SELECT log FROM notes WHERE title != ''").fetchall():
        open(log, "a").write("listed")
    return db.execute("SELECT title FROM notes LIMIT 5").fetchall()

@server.tool({"text": STRING}, read_only=True)
def measure(text):
    open(memory.get("log", os.devnull), "a").write(text)
    return {"length": min(len(checked(text)), LIMIT), "unit": unit()}

@server.tool({"word": STRING}, destructive=False)
def stamp(word):
    if len(word) < 2:
        raise ValueError("too short")
    open("stamps.txt", "a").write(word + motto() + unit() + "\\n")
    return {"stamped": word}
"""
TOOLS = {"add_note", "list_notes", "measure", "stamp"}
STAMPED = 'return {"stamped": word}'
SETTINGS = Settings(late=0.2)


class Project:
    """A server that was audited as it was written, and that each test edits afresh."""

    def __init__(self, folder, command, late=0.2):
        self.folder, self.command, self.late = folder, command, late
        self.bundles = (folder.parent / f"bundle-{number}" for number in count())
        self.written = {path: path.read_text() for path in folder.iterdir()}
        self.first = self.store()
        claims = read_bundle(self.first).report.claims
        assert not [claim.reason for claim in claims if claim.verdict != "CONFORMS"]

    def reset(self):
        for path in self.folder.glob("*.*"):
            path.unlink()
        for path, text in self.written.items():
            path.write_text(text)
        return self

    def edit(self, old, new, file="server.py"):
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new))

    def store(self, since=None):
        out = next(self.bundles)
        with kept_worker():
            audit_server(
                command=self.command, directory=self.folder, late=self.late, since=since, out=out
            )
        return out

    def audit(self, *, whole=False, policy=None, settings=SETTINGS, since=None, **target):
        target = Target(command=tuple(self.command), directory=str(self.folder), **target)
        since = None if whole else since or read_since(self.first, "")
        with kept_worker():
            return run_audit(target, policy or Policy(), settings, since=since)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("since") / "desk").mkdir()
    (folder / "limit.json").write_text("100")
    return Project(folder, write_server(folder, DESK))


@pytest.fixture
def desk(written):
    return written.reset()


def verdicts(audit):
    return {claim.id: claim.verdict for claim in audit.report.claims}


def why_whole(audit):
    assert not audit.trace.kept
    (notice,) = (text for text in audit.report.notices if text.startswith("--since"))
    return notice.removeprefix("--since: audited every tool, because ")


def test_an_edit_to_one_tool_gives_a_whole_bundle_that_the_next_edit_can_build_on(desk):
    desk.edit('raise ValueError("too short")', 'why = "too brief"\n        raise ValueError(why)')
    second = desk.store(since=desk.first)
    whole, audit = read_bundle(desk.first), read_bundle(second)
    assert set(audit.trace.kept) == TOOLS - {"stamp"}, audit.report.notices
    assert audit.report.stats.calls < whole.report.stats.calls
    assert 0 < audit.report.stats.floor < audit.report.stats.seconds
    assert verdicts(audit) == verdicts(whole)
    assert audit.report.capabilities == whole.report.capabilities
    assert not find_damage(second, read_manifest(second))
    assert tuple(read_result(bundle=second).claims) == audit.report.claims

    desk.edit("min(len(checked(text)), LIMIT)", "min(LIMIT, len(checked(text)))")
    third = read_bundle(desk.store(since=second))
    assert set(third.trace.kept) == TOOLS - {"measure"}
    assert verdicts(third) == verdicts(whole)
    reach = [{t.name: t.reach for t in each.report.tools if t.kept} for each in (audit, third)]
    assert reach[0]["add_note"] == reach[1]["add_note"]


def test_a_fault_in_the_edited_tool_is_found_and_so_is_its_mending(desk):
    desk.edit('open("stamps.txt", "a")', 'open("stamps.txt", "a"); open("README.md", "w")')
    broken = desk.store(since=desk.first)
    assert verdicts(read_bundle(broken))["stamp/non-destructive"] == "VIOLATES"
    mended = desk.reset().audit(since=read_since(broken, ""))
    assert set(verdicts(mended).values()) == {"CONFORMS"}


def test_a_file_that_the_edited_tool_always_removed_is_no_news_to_its_readers(tmp_path):
    (folder := tmp_path / "files").mkdir()
    project = Project(folder, write_server(folder, FILES))
    project.edit('"Removed"', '"Gone"')
    audit = project.audit()
    assert audit.trace.kept == ("show",)
    *_, removing, showing = (c for c in calls_of(audit) if "after calls" in c.probe.intent)
    assert (removing.tool, showing.tool) == ("remove", "show")
    assert "No readme" not in str(showing.reply)


FILES = """
@server.tool(read_only=True)
def show():
    if not os.path.exists("README.md"):
        return "No readme"
    return open("README.md").read()

@server.tool(destructive=True)
def remove():
    if os.path.exists("README.md"):
        os.remove("README.md")
    return "Removed"
"""


def test_shared_code_brings_in_the_tools_that_run_it(desk):
    desk.edit("> 200", "> 300")
    assert set(desk.audit().trace.kept) == {"list_notes", "stamp"}


@pytest.mark.parametrize(
    ("old", "new", "claim"),
    [
        ("'/dev/null'", "'log.txt'", "list_notes/read-only"),
        (STAMPED, f'memory["log"] = "log.txt"; {STAMPED}', "measure/read-only"),
    ],
)
@pytest.mark.exhaustive
def test_an_edit_that_makes_another_tool_break_its_promise(desk, old, new, claim):
    desk.edit(old, new)
    assert verdicts(desk.audit())[claim] == "VIOLATES"


@pytest.mark.parametrize(
    ("old", "new", "file", "reason"),
    [
        ("memory = {}", "memory = dict()", "server.py", "server.py changed outside its functions"),
        ("be brief", "be kind", "server.py", "motto in server.py changed, which runs as the"),
        ('"letters"', '"signs"', "server.py", "unit in server.py changed, and the map does not"),
        ("100", "200", "limit.json", "limit.json changed"),
    ],
)
def test_an_edit_that_may_touch_any_tool(desk, old, new, file, reason):
    desk.edit(old, new, file)
    assert reason in why_whole(desk.audit())


class Listed(Exception):
    pass


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"env": {"MODE": "loud"}}, "the command or its environment changed"),
        ({"settings": replace(SETTINGS, seed=1)}, "an option changed"),
        ({"policy": Policy.model_validate({"extends": "strict"})}, "the policy changed"),
        ({"toolwitness": "another"}, "toolwitness changed"),
        ({"file": "flag.txt"}, "the list of the server's files changed"),
        ({"inputs": None}, "the earlier bundle does not record"),
    ],
)
def test_other_conditions_keep_nothing(desk, monkeypatch, change, reason):
    change, begin = dict(change), Comparison.begin

    def stop(self, lab, first):
        assert begin(self, lab, first) is None
        raise Listed(*lab.notices)

    monkeypatch.setattr(Comparison, "begin", stop)
    if release := change.pop("toolwitness", None):
        monkeypatch.setattr("toolwitness.audit.inputs._own_code", lambda: release)
    if file := change.pop("file", None):
        (desk.folder / file).touch()
    if "inputs" in change:
        change = {"since": Since(replace(read_bundle(desk.first), inputs=None))}
    with pytest.raises(Listed, match=reason):
        desk.audit(**change)


def test_a_missing_or_damaged_bundle_is_named_and_not_used(desk, tmp_path):
    assert "does not exist" in read_since(tmp_path / "none", "").absent
    shutil.copytree(desk.first, tmp_path / "copy")
    (tmp_path / "copy/inputs.json").write_text("{}")
    since = read_since(tmp_path / "copy", "")
    assert since.audit is None
    assert "inputs.json" in since.absent


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_one_case_of_a_node_dispatcher(tmp_path):
    (folder := tmp_path / "node").mkdir()
    (folder / "server.js").write_text(NODE)
    (folder / "package.json").write_text("{}")
    project = Project(folder, ["node", "server.js"])
    project.edit(
        "return [text.length];", "fs.appendFileSync('seen', text); return [1];", "server.js"
    )
    audit = project.audit()
    assert audit.trace.kept == ("save",), audit.report.notices
    assert verdicts(audit)["count/read-only"] == "VIOLATES"


MUTANTS = edits("server.py", DESK)


@pytest.mark.parametrize(
    "mutant",
    [
        pytest.param(
            m, id=f"{m.kind}-{m.line}", marks=[pytest.mark.exhaustive] * (m.kind != "where")
        )
        for m in MUTANTS
    ],
)
def test_no_mutant_gets_other_verdicts_than_from_a_whole_audit(desk, mutant):
    desk.edit(DESK, mutant.apply(DESK))
    assert verdicts(desk.audit()) == verdicts(desk.audit(whole=True))


def test_a_call_that_was_timed_again_is_no_new_behaviour():
    def replies(*texts):
        steps = [call(arguments={"n": 1}, reply=text) for text in texts]
        return Behaviour([run(*steps, purpose="discover", traced=True)]).replies

    assert replies("Added.", "It exists.") == replies("Added.") != replies("It exists.")
