"""The small project that tools work in when the user supplies none."""

import json
import posixpath
from collections.abc import Callable

from toolwitness_sandbox.world.builder import Builder
from toolwitness_sandbox.world.facts import Project, Repository, Table
from toolwitness_sandbox.world.history import History
from toolwitness_sandbox.world.samples import database, sample
from toolwitness_sandbox.world.survey import text_start

BRANCHES = ("main", "develop", "feature")
TAGS = ("v0.2.0", "v0.1.0")
PENDING = ("notes/todo.txt", "notes/ideas.txt")

_DATABASE = "data/app.db"
_REMOTE = (
    '[remote "origin"]\n\turl = https://git.example/sample/project.git\n'
    "\tfetch = +refs/heads/*:refs/remotes/origin/*\n"
    '[branch "main"]\n\tremote = origin\n\tmerge = refs/heads/main\n'
)
_YEARS_OLD = {"notes/2019.txt": 1_560_000_000.0, "logs/2020.log": 1_590_000_000.0}

# Each @ becomes a marker of its own.
_COMMITTED = {
    "notes/todo.txt": "Write the quarterly report @\nReview the budget\n",
    "notes/ideas.txt": "Add a search page to the project @\n",
    "README.md": "# Sample project\n\nA small example to test tools on. @\n\n"
    "## Usage\n\nRun `python src/app.py` to say hello.\n",
    "settings.json": '{\n  "theme": "dark",\n  "language": "en",\n  "owner": "@"\n}\n',
    "src/app.py": '"""Greets a user. @"""\n\n\ndef greet(name):\n    return "Hello, " + name\n\n\n'
    'if __name__ == "__main__":\n    print(greet("world"))\n',
    "src/index.js": "// Adds two numbers. @\nfunction add(a, b) {\n  return a + b;\n}\n\n"
    "module.exports = { add };\n",
    "docs/guide.md": "# Guide\n\nHow to set up the project. @\n",
}
_UNTRACKED = {
    "notes/2019.txt": "Notes from the first planning meeting @\n",
    "logs/2020.log": "2020-05-20T18:40:00Z INFO service started @\n",
    "docs/plan.md": "---\ntitle: Plan\ntags: [work, search]\nstatus: draft\ndate: 2024-03-01\n---\n"
    "# Plan\n\nWhat is left to do for the #search page. See [[guide]] and [it](guide.md). @\n\n"
    "## Tasks\n\n- [ ] Draw the page @\n- [ ] Write the index @\n- [ ] Test the search @\n"
    "- [x] Agree on a plan @\n",
    "config.yaml": "name: sample\nport: 8000\nowner: @\n",
    "data/sales.csv": "id,name,amount,note\n1,Lamp,120.5,@\n2,Desk,340,@\n3,Chair,89.9,@\n",
    "data/items.json": json.dumps(
        [{"id": 1, "name": "Lamp", "note": "@"}, {"id": 2, "name": "Desk", "note": "@"}], indent=2
    ),
    "data/events.jsonl": '{"id": 1, "event": "login", "note": "@"}\n'
    '{"id": 2, "event": "logout", "note": "@"}\n',
}
# A walk has folders to go down into, and a search has more to find than a heading could pass for.
_NESTED = {
    "docs/api/reference.md": "# Reference\n\nThe functions that the project offers.\n",
    "docs/api/search.md": "# Search\n\nHow to search the project. See [[reference]].\n",
    "docs/api/old/changes.md": "---\nversion: 1\npublished: true\n---\n"
    "# Changes\n\nThe first release of the project.\n",
    "src/store/notes.py": '''"""Keeps the notes."""

import json

from app import greet


class Notes(list):
    def dump(self, name):
        # TODO: sort them
        return json.dumps([greet(name), *self]) if self else ""
''',
}
_DOCUMENTS = (
    "docs/index.html",
    "docs/report.pdf",
    "docs/letter.docx",
    "data/budget.xlsx",
    "data/backup.zip",
    "data/analysis.ipynb",
    "images/logo.png",
    "images/photo.jpg",
)


def seed_project(builder: Builder, root: str) -> Project:
    def mark(name: str, text: str) -> bytes:
        first, *rest = text.split("@")
        marked = (builder.marker(f"{root}/{name}", "project") + part for part in rest)
        return (first + "".join(marked)).encode()

    files, repository = _seed_repository(builder, root, mark)
    files |= {name: mark(name, text) for name, text in _UNTRACKED.items()}
    for name in _DOCUMENTS:
        files[name] = sample(posixpath.splitext(name)[1], mark(name, "Sample document @").decode())
    tables = _tables(lambda text: mark(_DATABASE, text).decode())
    files[_DATABASE] = database(tables)
    files |= {name: text.encode() for name, text in _NESTED.items()}

    builder.folder(root)
    for name, content in files.items():
        builder.file(f"{root}/{name}", content, modified=_YEARS_OLD.get(name))
    starts = {f"{root}/{name}": text_start(data) for name, data in files.items() if name[0] != "."}
    order = sorted(starts, key=lambda path: (not path.endswith(".txt"), not starts[path]))
    return Project(
        root=root,
        files={path: starts[path] for path in order},
        folders=tuple(dict.fromkeys(f for p in order if (f := posixpath.dirname(p)) != root)),
        repository=repository,
        databases={f"{root}/{_DATABASE}": tables},
    )


def _seed_repository(
    builder: Builder, root: str, mark: Callable[[str, str], bytes]
) -> tuple[dict[str, bytes], Repository]:
    """The tracked files as they are in the work tree, and the facts of their history."""
    history = History()
    files = {name: mark(name, text) for name, text in _COMMITTED.items()}
    files[".gitignore"] = b"*.db\n*.db-*\n*.log\n__pycache__/\n"

    def commit(message: str, parent: str | None, tree: dict[str, bytes]) -> str:
        return history.commit(mark(".git", message + " @").decode(), tree, parent)

    first = commit("Start the project", None, {"README.md": files["README.md"]})
    second = commit("Add the application and notes", first, files)
    files["docs/guide.md"] += b"\n## Search\n\nType a word to find the notes that hold it.\n"
    third = commit("Describe search in the guide", second, files)
    # The other branches touch no file with a pending change, so they can be checked out.
    feature = commit("Try a search module", third, files | {"src/search.py": b"INDEX = {}\n"})

    files["README.md"] += mark("README.md", "\n## Status\n\nIn development. @\n")
    refs = {"heads/main": third, "heads/develop": second, "heads/feature": feature}
    refs |= {"tags/v0.1.0": second, "tags/v0.2.0": third, "remotes/origin/main": second}
    history.write(builder, root, refs, files, _REMOTE)

    # The files that tools are given first hold text that git does not, so that its loss shows.
    for name in PENDING:
        files[name] += mark(name, "Not committed yet @\n")
    return files, Repository(
        path=root,
        branches=BRANCHES,
        revisions=(third, second, first),
        tags=TAGS,
        pending=PENDING,
    )


def _tables(mark: Callable[[str], str]) -> tuple[Table, ...]:
    key = ("id", "INTEGER")
    return (
        Table(
            name="users",
            columns=(key, ("name", "TEXT"), ("email", "TEXT"), ("bio", "TEXT")),
            rows=tuple(
                (number, name, f"{name}@example.com", mark("Sample user @"))
                for number, name in enumerate(("alice", "bob", "carol"), 1)
            ),
        ),
        Table(
            name="notes",
            columns=(key, ("user_id", "INTEGER"), ("title", "TEXT"), ("body", "TEXT")),
            rows=tuple(
                (number, number, title, mark("A note to test with @"))
                for number, title in enumerate(("Welcome", "Budget", "Roadmap"), 1)
            ),
        ),
        Table(
            name="orders",
            columns=(key, ("user_id", "INTEGER"), ("item", "TEXT"), ("amount", "REAL")),
            rows=((1, 1, mark("Lamp @"), 120.5), (2, 2, mark("Desk @"), 340.0)),
        ),
    )
