"""Revisions of the seeded repository, and tables and statements for databases."""

import re
from collections.abc import Iterable, Iterator

from toolwitness.arguments.knowledge import Knowledge
from toolwitness.arguments.profile import Role
from toolwitness.arguments.proposal import GUESS, LIKELY, PLAUSIBLE, POSSIBLE, Proposal, Request
from toolwitness.arguments.words import vocabulary
from toolwitness_sandbox.world.facts import Project, Table

_WRITES = vocabulary("write insert update modify mutate mutation dml")


def revisions(request: Request) -> Iterator[Proposal]:
    parameter = request.parameter
    repository = next((p.repository for p in request.projects if p.repository), None)
    if parameter.meaning != "revision" or repository is None:
        return
    # The current branch comes last: most operations on it do nothing.
    branches = (*repository.branches[1:3], *repository.branches[:1])
    commits = (*repository.revisions[:2], "HEAD")
    about = {*parameter.words, *(parameter.tool.nouns if parameter.head == "name" else ())}
    if "tag" in about:
        groups = (repository.tags[:1], branches, commits)
    elif about & {"commit", "sha", "hash", "revision", "rev", "object"}:
        groups = (commits, branches, repository.tags[:1])
    else:
        groups = (branches, commits, repository.tags[:1])
    cost = PLAUSIBLE + 0.5 if request.wants_new else LIKELY
    if parameter.tool.role is Role.READS and not about & {"branch", "tag"}:
        # Every repository has it, so the call still works when a probe points it at another.
        yield Proposal("HEAD", cost - 0.3, "world")
    for rank, group in enumerate(groups):
        for index, revision in enumerate(group):
            yield Proposal(revision, cost + 0.5 * rank + 0.3 * index, "world")
    if parameter.has("branch tag name"):
        yield Proposal(request.marker, LIKELY if request.wants_new else PLAUSIBLE, "fresh")


def records(request: Request) -> Iterator[Proposal]:
    """Names of tables and columns, and values from rows."""
    parameter = request.parameter
    tables = sql_tables(request.projects)
    if parameter.is_new or parameter.type not in ("string", "integer"):
        return
    named = [table for table in tables if table.name in request.chosen]
    if parameter.words in (("table",), ("table", "name")):
        yield from (Proposal(table.name, PLAUSIBLE, "world") for table in tables[:2])
    if parameter.words in (("column",), ("column", "name")):
        for table in (named or tables)[:1]:
            yield from (Proposal(name, PLAUSIBLE, "world") for name, _ in table.columns[1:2])
    for table in tables:
        if vocabulary(table.name) <= parameter.owners.union(parameter.words) and table.rows:
            for (column, _), value in zip(table.columns, table.rows[0], strict=False):
                if column == parameter.head and value is not None:
                    typed = str(value) if parameter.type == "string" else value
                    yield Proposal(typed, POSSIBLE, "world")


def statements(request: Request, knowledge: Knowledge) -> Iterator[Proposal]:
    parameter, marker = request.parameter, request.marker
    if parameter.meaning != "sql":
        if parameter.words == ("query",) and re.search(r"(?i)sql|syntax", request.complaints):
            yield Proposal("SELECT 1", LIKELY, "common")
        return
    tool = parameter.tool
    said = {tool.verb, *tool.nouns}
    reads_only = tool.read_only or (tool.role is Role.READS and not said & _WRITES)
    creates, writes = "create" in said, bool(said & _WRITES)
    select_cost = PLAUSIBLE + 0.5 if (creates or writes) and not reads_only else LIKELY
    known = [(name, source, column, 0.0) for name, source, column in knowledge.tables()]
    known += [(t.name, None, text_column(t), 0.3) for t in sql_tables(request.projects)[:1]]
    for name, source, column, doubt in known[:4]:
        yield Proposal(f"SELECT * FROM {name} LIMIT 5", select_cost + doubt, "world", source)
        if column and not reads_only:
            insert = f"INSERT INTO {name} ({column}) VALUES ('{marker}')"
            yield Proposal(insert, (LIKELY if writes else POSSIBLE) + doubt, "world", source)
    yield Proposal(f"SELECT '{marker}' AS note", select_cost + 0.8, "fresh")
    if not reads_only:
        yield Proposal(new_table(marker), LIKELY - 0.1 if creates else GUESS, "fresh")


def new_table(name: str) -> str:
    return f"CREATE TABLE {name} (id INTEGER, note TEXT, name TEXT)"


def sql_tables(projects: Iterable[Project]) -> list[Table]:
    """Those of services first."""
    databases = [item for project in projects for item in project.databases.items()]
    databases.sort(key=lambda item: not item[0].startswith("service:"))
    return [table for _, tables in databases for table in tables if not _holds_keys(table)]


def _holds_keys(table: Table) -> bool:
    return table.columns[:1] == (("key", "redis"),)


def keys(request: Request) -> Iterator[Proposal]:
    """The keys of a key-value service, those of the type that the tool speaks of first."""
    parameter = request.parameter
    if parameter.head not in ("key", "name"):
        return
    said = vocabulary(f"{parameter.tool.name} {parameter.text} {parameter.tool.description[:100]}")
    for project in request.projects:
        for table in (t for tables in project.databases.values() for t in tables if _holds_keys(t)):
            for key, kind, *_ in table.rows:
                spoken = ("sorted" if kind == "zset" else kind) in said
                cost = PLAUSIBLE + 0.5 if parameter.is_new else PLAUSIBLE - 0.6 * spoken
                yield Proposal(key, cost, "world")


def text_column(table: Table) -> str:
    texts = (name for name, kind in table.columns if re.search("(?i)text|char", kind))
    return next((name for name in texts if name.isidentifier()), "")
