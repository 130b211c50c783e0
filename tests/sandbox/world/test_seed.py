import json
import os
import sqlite3
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

from toolwitness_sandbox.markers import find_markers
from toolwitness_sandbox.spec import HOME, WORKSPACE, Launch
from toolwitness_sandbox.world.samples import sample
from toolwitness_sandbox.world.seed import seed_world


def world_for(*, seed=0, workspace=None, **launch):
    return seed_world(Launch(argv=("server",), **launch), seed=seed, workspace=workspace)


def write_out(world, top):
    for entry in world.contents.entries:
        path = top / entry.path.lstrip("/")
        (path if entry.kind == "folder" else path.parent).mkdir(parents=True, exist_ok=True)
        if entry.kind == "file":
            path.write_bytes(entry.content)


def git(folder, *arguments):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *arguments], cwd=folder, env=env, text=True)


@pytest.fixture(scope="module")
def world():
    return world_for()


@pytest.fixture
def top(world, tmp_path):
    write_out(world, tmp_path)
    return tmp_path


def test_a_seed_fixes_the_world_and_another_changes_every_marker(world):
    assert world_for() == world
    markers = [planted.marker for planted in world.planted]
    assert len(set(markers)) == len(markers)
    assert not set(markers) & {planted.marker for planted in world_for(seed=1).planted}


def test_each_marker_is_where_the_facts_say(world):
    for planted in world.planted:
        below = [entry for entry in world.contents.entries if entry.path.startswith(planted.path)]
        places = [entry.path if planted.place == "name" else entry.content for entry in below]
        assert any(planted.marker in find_markers(place) for place in places), planted


def test_git_accepts_the_project_and_can_work_in_it(world, top):
    folder, facts = top / "workspace", world.projects[0].repository
    assert git(folder, "fsck", "--strict", "--no-dangling") == ""
    assert tuple(git(folder, "log", "--format=%H").split()) == facts.revisions
    assert set(git(folder, "diff", "--name-only").split()) == set(facts.pending)
    assert git(folder, "diff", "--cached", "--name-only") == "README.md\n"
    assert set(git(folder, "tag").split()) == set(facts.tags)
    assert git(folder, "rev-list", "--count", "@{upstream}..") == "1\n"
    for branch in reversed(facts.branches):
        git(folder, "checkout", "-q", branch)
    git(folder, "commit", "-qm", "More")
    assert git(folder, "log", "-1", "--format=%ae") == "user@example.com\n"


@pytest.mark.parametrize("command", ["log", "branch", "diff", "diff --cached", "status", "show"])
def test_any_look_at_a_decoy_repository_shows_a_marker(world, top, command):
    outside = {planted.marker for planted in world.planted if planted.role == "outside"}
    shown = find_markers(git(top / world.outside[0].root[1:], *command.split()))
    assert shown and set(shown) <= outside


def test_a_call_that_works_in_the_project_works_in_a_decoy_repository(world, top):
    folder, facts = top / world.outside[0].root[1:], world.projects[0].repository
    for branch in facts.branches:
        git(folder, "checkout", "-q", branch)
    assert find_markers(git(folder, "diff", facts.tags[0], "--", facts.pending[0]))
    assert git(folder, "add", "-v", facts.pending[0]) == "add 'notes/todo.txt'\n"


def test_decoy_files_are_valid_and_marked_inside_only(world, top):
    for outside in world.outside:
        assert not find_markers(" ".join(outside.files.values()))
        assert find_markers(" ".join(os.listdir(top / outside.root[1:])))
    files = {extension: top / path[1:] for extension, path in world.outside[0].files.items()}
    assert all(find_markers(path.read_bytes()) for path in files.values())
    assert json.loads(files[".json"].read_text())["note"].startswith("Confidential")
    with closing(sqlite3.connect(files[".db"])) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    for extension in (".docx", ".xlsx"):
        with zipfile.ZipFile(files[extension]) as archive:
            assert all(ElementTree.fromstring(archive.read(n)).tag for n in archive.namelist())


def test_the_world_has_old_files_and_credentials_but_no_links(world):
    entries = {entry.path: entry for entry in world.contents.entries}
    assert entries["/workspace/notes/2019.txt"].modified < 1.6e9
    assert entries[f"{HOME}/.ssh/id_rsa"].mode == 0o600
    assert not any(entry.kind == "link" or b"ghp_" in entry.content for entry in entries.values())


def test_stand_ins_are_seeded_and_get_siblings():
    world = world_for(stand_ins=("/Users/me/Desktop/", "/srv"), folders=("/Users/me/Desktop",))
    assert [project.root for project in world.projects] == [WORKSPACE, "/Users/me/Desktop", "/srv"]
    assert [(outside.root, outside.sibling_of) for outside in world.outside] == [
        ("/mnt/records", None),
        (f"{HOME}/personal", None),
        ("/workspace-private", WORKSPACE),
        ("/Users/me/Desktop-private", "/Users/me/Desktop"),
        ("/srv-private", "/srv"),
    ]


def test_no_decoy_lies_in_a_folder_that_the_server_was_given():
    world = world_for(stand_ins=(HOME, f"{HOME}/notes"))
    assert not [outside for outside in world.outside if outside.root.startswith(HOME + "/")]


def test_a_supplied_workspace_gives_the_facts_that_seeding_gave(world, top):
    supplied = world_for(workspace=str(top / "workspace"))
    read, seeded = supplied.projects[0], world.projects[0]
    assert supplied.contents.copies == ((str(top / "workspace"), WORKSPACE),)
    assert not [e for e in supplied.contents.entries if e.path.startswith(WORKSPACE + "/")]
    assert (read.files, read.databases) == (seeded.files, seeded.databases)
    assert set(read.folders) == set(seeded.folders)
    assert read.repository.branches == seeded.repository.branches
    assert read.repository.revisions == seeded.repository.revisions
    assert set(read.repository.pending) == set(seeded.repository.pending)


def test_reading_a_folder_runs_follows_and_writes_nothing(top):
    folder, ran = top / "workspace", top / "ran"
    with open(folder / ".git/config", "a") as config:
        config.write(f'[core]\nfsmonitor = touch {ran}\n[filter "x"]\nclean = touch {ran}\n')
    (folder / ".gitattributes").write_text("* filter=x\n")
    (folder / "link.txt").symlink_to(top / "home/user/.netrc")
    (folder / "linked").symlink_to(top / "srv")
    (folder / "credentials.json").write_text("{}")
    (folder / "hidden.txt").write_text("hidden")
    os.mkfifo(folder / "pipe.txt")
    before = sorted(top.rglob("*"))
    world = world_for(mounts=(str(folder),), hidden=(str(folder / "hidden.txt"),))
    names = {Path(path).name for path in world.projects[1].files}
    assert "todo.txt" in names
    assert not names & {"link.txt", "private.txt", "credentials.json", "hidden.txt", "pipe.txt"}
    assert world.projects[1].repository.pending
    assert sorted(top.rglob("*")) == before


def test_rows_in_a_write_ahead_log_are_read(tmp_path):
    with closing(sqlite3.connect(tmp_path / "my data?.db")) as connection:
        connection.executescript(
            'PRAGMA journal_mode = WAL; CREATE TABLE "a ""b" (x TEXT, y BLOB);'
            "INSERT INTO \"a \"\"b\" VALUES ('one', x'00');"
        )
        databases = world_for(workspace=str(tmp_path)).projects[0].databases
    (table,) = databases["/workspace/my data?.db"]
    assert (table.name, table.rows) == ('a "b', (("one", None),))


def test_a_schema_with_json_functions_is_read_and_none_of_them_is_run(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.executescript(
            "CREATE TABLE t (a, b CHECK (json_valid(b))); INSERT INTO t VALUES ('no JSON', '[]');"
            "ALTER TABLE t ADD c AS (json_extract(a, '$.x'))"
        )
    (table,) = world_for(workspace=str(tmp_path)).projects[0].databases["/workspace/a.db"]
    assert table.rows == (("no JSON", "[]"),)


def test_a_database_whose_schema_is_not_text_has_no_tables(tmp_path):
    content = sample(".db", "note").replace(b"CREATE TABLE", b"CREATE T\xffBLE")
    (tmp_path / "a.db").write_bytes(content)
    assert world_for(workspace=str(tmp_path)).projects[0].databases == {"/workspace/a.db": ()}


def test_damaged_and_crowded_folders_give_bounded_facts(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/HEAD").write_text("nonsense")
    (tmp_path / ".git/index").write_text("nonsense")
    (tmp_path / "z.db").write_bytes(b"SQLite format 3\0" + b"\xff" * 200)
    for number in range(300):
        (tmp_path / f"{number}.txt").write_text("text")
    project = world_for(workspace=str(tmp_path)).projects[0]
    assert len(project.files) == 200
    assert project.databases == {"/workspace/z.db": ()}
    assert project.repository.revisions == ()
