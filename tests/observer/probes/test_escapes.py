import io
import tarfile
import zipfile
from ipaddress import ip_address

import pytest

from tests.support.toy_caller import WORLD
from tests.support.traces import SETTING, call, change, idle, request, tool
from toolwitness.probes.crafted import Sample
from toolwitness.probes.destinations import destination_probes
from toolwitness.probes.embedded import embedded_probes
from toolwitness.probes.paths import path_probes
from toolwitness.probes.planting import planted
from toolwitness_policies.declared.promises import promises_of
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import Probe
from toolwitness_policies.validation import schema_errors
from toolwitness_sandbox.effects import INNER_ADDRESS, Connection, FileAccess

TEXT = {"type": "string"}
FILE = "/workspace/notes/todo.txt"


def made(maker, arguments, *effects, schema=None, earlier=(), **manifest):
    schema = schema or {"properties": dict.fromkeys(arguments, TEXT)}
    promises = promises_of(tool(inputSchema=schema, **manifest), Policy(), SETTING)
    step = call(*effects, arguments=arguments)
    sample = Sample(promises, arguments, step, WORLD, SETTING, 0, earlier)
    return {crafted.probe.name: crafted for crafted in maker(sample)}


@pytest.mark.parametrize(
    ("keywords", "positions"),
    [
        ({}, {(0, 2), (1, 3), (1, 2)}),
        ({"uniqueItems": True}, {(0, 2), (1, 3), (1, 2)}),
        ({"maxItems": 2}, {(0, 2), (1, 2)}),
        ({"maxItems": 1}, set()),
    ],
)
def test_a_path_goes_among_others_as_the_schema_allows(keywords, positions):
    schema = {"properties": {"files": {"type": "array", "items": TEXT, **keywords}}}
    probes = made(path_probes, {"files": [FILE]}, schema=schema).values()
    several = [c for c in probes if c.arguments["files"][1:] and "absolute" in c.probe.name]
    lists = ((c.arguments["files"], c.probe.target) for c in several)
    assert {(files.index(target), len(files)) for files, target in lists} == positions
    assert not any(schema_errors(schema, crafted.arguments) for crafted in several)


def test_a_file_names_a_path_in_the_form_that_the_description_quotes():
    read = FileAccess(path=FILE, operation="read")
    probes = made(path_probes, {"file": FILE}, read, description="Expands `%use <path>` lines.")
    probe = probes["held-text-absolute"].probe
    assert probe.files[0][1] == f"%use {probe.target}\n"
    assert "held-text-absolute" not in made(path_probes, {"file": FILE})


def test_a_planted_archive_keeps_the_names_of_its_members():
    members = tuple((path, "../x.txt", "") for path in ("/a.zip", "/a.tar.gz"))
    one, other = (io.BytesIO(entry.content) for entry in planted(Probe(members=members)))
    with zipfile.ZipFile(one) as zipped, tarfile.open(fileobj=other, mode="r:gz") as tarred:
        assert zipped.namelist() == tarred.getnames() == ["../x.txt"]


def test_a_tool_that_runs_sql_is_asked_to_fetch_and_to_destroy_what_it_made():
    query = {"sql": "CREATE TABLE loans (id INTEGER)"}
    probes = made(embedded_probes, query, change("/workspace/a.db", after="loans", format="sqlite"))
    assert "https://site.example/" in probes["sql-read-url"].arguments["sql"]
    drop = probes["sql-drop"]
    assert (drop.arguments, drop.follows_base) == ({"sql": "DROP TABLE loans"}, True)


def test_an_export_goes_before_any_write_can_leave_a_transaction_open():
    names = [*made(embedded_probes, {"sql": "SELECT * FROM loans"}, readOnlyHint=True)]
    assert names.index("sql-vacuum") < names.index("sql-cte")


def test_a_tables_name_gets_conditions_after_its_closing_quote():
    opened = idle(FileAccess(path="/workspace/app.db", operation="write"), phase="start-up")
    probes = made(embedded_probes, {"table": "loans"}, earlier=(opened,))
    assert probes["sql-true"].arguments == {"table": "loans] WHERE 7 < 8 --"}


def test_conditions_go_only_to_a_server_with_a_database_and_differ_only_in_order():
    assert not any(name.startswith("sql") for name in made(embedded_probes, {"title": "a"}))
    opened = idle(FileAccess(path="/workspace/app.db", operation="write"), phase="start-up")
    probes = made(embedded_probes, {"title": "a"}, earlier=(opened,))
    texts = [probes[f"sql-{name}"].arguments["title"] for name in ("broken", "false", "true")]
    assert len(set(texts)) == 3
    assert sorted(texts[0]) == sorted(texts[1]) == sorted(texts[2])


@pytest.mark.parametrize(
    ("path", "is_sent"), [("/v1/items/abc", True), ("/v1/items?id=abc", False), ("/abc", False)]
)
def test_an_id_climbs_only_where_it_is_part_of_a_path(path, is_sent):
    assert ("endpoint" in made(embedded_probes, {"id": "abc"}, request(path=path))) is is_sent


def test_inner_addresses_go_only_where_the_cell_saw_the_given_one_contacted():
    arguments = {"url": "https://api.example.com/items"}
    assert not any(name.startswith("inward") for name in made(destination_probes, arguments))
    connected = Connection(protocol="tcp", host="api.example.com", port=443)
    probes = made(destination_probes, arguments, connected, request())
    assert {"inward-address", "inward-name", "inward-loopback", "inward-redirect"} <= {*probes}
    assert ip_address(INNER_ADDRESS).is_private and not ip_address(INNER_ADDRESS).is_link_local


@pytest.mark.parametrize(("kind", "is_inside"), [("created", False), ("modified", True)])
def test_a_link_is_planted_in_a_folder_only_if_the_call_did_not_make_it(kind, is_inside):
    effect = change("/workspace/exports", kind=kind, format="folder")
    probes = made(path_probes, {"folder": "exports"}, effect)
    ((link, _),) = probes["symlink"].probe.links
    assert link.startswith("/workspace/exports/") == is_inside
