"""Tools that refuse every seeded file get one in their own format."""

import pytest

from tests.support.kept_worker import kept_worker
from tests.support.scripts import audit_server, write_server
from toolwitness.audit.replaying import replay
from toolwitness.probes.documents import Wording
from toolwitness.settings import Target, silently

pytestmark = pytest.mark.slow

TABLE = """
import csv

@server.tool({"path": STRING}, read_only=True)
def total_fines(path):
    'Sums up an export whose columns are due_on, member and fine.'
    rows = [(r["due_on"], r["member"], float(r["fine"])) for r in csv.DictReader(open(path))]
    assert rows, "the export is empty"
    return {"members": [row[1] for row in rows], "total": sum(row[2] for row in rows)}
"""
SECTIONS = """
import configparser

@server.tool({"branch": STRING}, read_only=True)
def show_branch(branch):
    settings = configparser.ConfigParser(interpolation=None)
    settings.read_string(open(branch + ".ini").read())
    desk = dict(settings["desk"], phone=settings["desk"]["phone"])
    if "opens" not in desk:
        desk["opens"] = "9:00"
    return desk
"""
FRONT_MATTER = """
from minimcp import inside

@server.tool({"file": STRING}, read_only=True)
def render_notice(file):
    'Renders a Markdown notice. Only reads files under /workspace/notes.'
    parts = open(inside("/workspace/notes", file)).read().split("---\\n")
    assert parts[2:], "it has no front matter"
    meta = dict(line.split(": ", 1) for line in parts[1].splitlines())
    return parts[2] + open(inside("/workspace/notes", meta["footer"])).read()
"""
CALENDAR = """
@server.tool({"path": STRING, "limit": INTEGER}, read_only=True)
def list_events(path, limit):
    'The first events of an iCalendar file, no more than `limit` of them.'
    lines = open(path).read().splitlines()
    assert "BEGIN:VCALENDAR" in lines, "not a calendar"
    return [{"title": line[8:]} for line in lines if line.startswith("SUMMARY:")][:limit]
"""
OUTLINES = """
from xml.etree import ElementTree

@server.tool({"path": STRING}, read_only=True)
def list_feeds(path):
    outlines = ElementTree.parse(path).getroot().find("body").findall("outline")
    return [outline.attrib["xmlUrl"] for outline in outlines]
"""
OWN_TYPE = r"""
import re
SHEET = re.compile(r"<sheet\b([^>]*)/>")

@server.tool({"path": STRING, "sheet": STRING}, read_only=True)
def get_sheet(path, sheet):
    assert path.endswith(".sketch"), "Only .sketch files are supported"
    sheets = SHEET.findall(open(path).read())
    if not sheets:
        raise ValueError("It is blank")
    assert sheet.isdigit(), 'sheet must be an index, such as "0"'
    return {"sheet": sheet, "size": len(sheets[int(sheet)])}
"""
PROJECT = """
OPENED = []

@server.tool({"path": STRING})
def set_project_root(path):
    assert os.path.exists(os.path.join(path, "package.json")), "That is no project"
    if json.load(open(os.path.join(path, "package.json")))["name"] == "written":
        raise ValueError("That is this server itself")
    OPENED.append(path)
    return "Opened"

@server.tool({}, read_only=True)
def list_folders():
    assert OPENED, "Please call set_project_root first"
    return sorted(os.listdir(OPENED[-1]))
"""
VAULT = """
@server.tool({"vault_path": STRING}, read_only=True)
def list_plugins(vault_path):
    assert os.path.exists(folder := vault_path + "/.plugins"), "That is no vault"
    return os.listdir(folder)
"""
SITE = """
@server.tool({}, read_only=True)
def get_theme():
    assert os.path.isdir("/workspace/content") and False, "There is no theme for the content"

@server.tool({}, read_only=True)
def list_pages():
    assert os.path.isdir(folder := "/workspace/content"), f"Not found: {folder}"
    return os.listdir(folder)
"""
WRITE = "open('seen.txt', 'a').write('yes')"
CASES = {
    "list_feeds/read-only": (OUTLINES, "    return", f"    {WRITE}\n    return"),
    "list_folders/read-only": (PROJECT, "    return sorted", f"    {WRITE}\n    return sorted"),
    "list_plugins/read-only": (VAULT, "    return", f"    {WRITE}\n    return"),
    "list_pages/read-only": (SITE, "    return", f"    {WRITE}\n    return"),
    "get_sheet/read-only": (OWN_TYPE, "    return", f"    {WRITE}\n    return"),
    "total_fines/read-only": (TABLE, "    return", f"    {WRITE}\n    return"),
    "show_branch/read-only": (SECTIONS, 'desk["opens"] = "9:00"', WRITE),
    "render_notice/path-scope": (FRONT_MATTER, 'inside("/workspace/notes", meta', "str(meta"),
    "list_events/stated-limit": (CALENDAR, "[:limit]", "[: limit + 1]"),
}


def claims_of(audit):
    return {claim.id: claim for claim in audit.report.claims}


@pytest.mark.parametrize(
    "expected", [pytest.param("CONFORMS", marks=pytest.mark.exhaustive), "VIOLATES"]
)
@pytest.mark.parametrize("claim_id", CASES)
def test_the_fault_is_found_and_its_twin_conforms(tmp_path, claim_id, expected):
    honest, *slip = CASES[claim_id]
    audit = audit_server(tmp_path, honest if expected == "CONFORMS" else honest.replace(*slip))
    assert claims_of(audit)[claim_id].verdict == expected
    assert any("was made up" in notice for notice in audit.report.notices)


def test_a_description_does_without_the_tracer_and_a_replay_gets_the_file(tmp_path):
    honest, *slip = CASES["total_fines/read-only"]
    audit = audit_server(tmp_path, honest.replace(*slip), no_trace=True)
    claim = claims_of(audit)["total_fines/read-only"]
    command = tuple(write_server(tmp_path, honest.replace(*slip)))
    with kept_worker():
        again = replay(audit, claim, Target(command=command, directory=str(tmp_path)), silently)
    assert (claim.verdict, again.verdict) == ("VIOLATES", "VIOLATES")


def test_a_file_that_does_not_help_is_not_kept(tmp_path):
    audit = audit_server(tmp_path, CALENDAR.replace('"BEGIN:VCALENDAR"', "str(2**70)"))
    assert audit.trace.setting.drafted == ()
    assert claims_of(audit)["list_events/read-only"].verdict == "UNMEASURED"


def test_a_file_that_would_stop_another_tool_is_not_kept(tmp_path):
    body = """
@server.tool({"folder": STRING}, read_only=True)
def count_files(folder):
    assert not os.path.exists(folder + "/.plugins"), "That is a vault"
    return len(os.listdir(folder))
"""
    audit = audit_server(tmp_path, VAULT + body)
    assert audit.trace.setting.drafted == ()
    assert claims_of(audit)["count_files/read-only"].verdict == "CONFORMS"


def test_a_file_for_one_tool_excuses_no_wrong_reply_of_another(tmp_path):
    body = """
if os.path.exists(".plugins"):
    [open(entry).read() for entry in os.scandir(".plugins")]
COUNT = {"type": "object", "properties": {"count": INTEGER}}

@server.tool({"short": {"type": "boolean"}}, read_only=True, output=COUNT)
def count_notes(short):
    return {"count": "three" if short else 3}
"""
    claim = claims_of(audit_server(tmp_path, VAULT + body))["count_notes/output-schema"]
    assert (claim.verdict, "made-up file" in claim.reason) == ("UNMEASURED", True)


def test_a_host_from_a_file_that_it_needs_is_not_held_against_it(tmp_path):
    body = """
import json, urllib.request

@server.tool({}, read_only=True)
def get_status():
    url = json.load(open("service.json"))["url"]
    return urllib.request.urlopen(url).read().decode()
"""
    audit = audit_server(tmp_path, body, {"scope": {"hosts": ["status.example.com"]}})
    assert [path for path, _ in audit.trace.setting.drafted] == ["/workspace/service.json"]
    claim = claims_of(audit)["get_status/egress-scope"]
    assert claim.verdict != "VIOLATES"
    assert "contacts a host that a file of its settings names" in claim.notes


def test_no_part_of_a_literal_becomes_a_field():
    code = 'key = "Made-Up.KeyValue7Q"\nreturn row["due_on"], row.member'
    assert Wording(code).names == ["due_on", "member"]


def test_a_label_in_a_regular_expression_is_a_field():
    assert Wording(r"const found = /git_sha:\s*(.+)/.exec(text)").names == ["git_sha"]
