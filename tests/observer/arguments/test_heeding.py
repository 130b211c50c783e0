"""What a server says in its descriptions and refusals goes into the next attempt."""

import json
import posixpath
import re
from dataclasses import replace

import pytest

from tests.support.toy_caller import INTEGER, STRING, WORLD, ToyCaller, require, store
from toolwitness.arguments.demands import mended
from toolwitness.arguments.discovery import discover
from toolwitness_policies.policy.model import Policy
from toolwitness_sandbox.effects import FileAccess, HttpRequest, StateChange


@pytest.fixture
def server():
    return ToyCaller()


@pytest.mark.parametrize(
    ("said", "value", "right"),
    [
        ("URL must end with .html", "https://a.test/x", "https://a.test/x.html"),
        ("The name must not end with '.md'", "x.md", "x"),
        ("'x' does not start with 'PRJ-'", "x", "PRJ-x"),
        ("must start with https://a.test/docs/", "http://b.test/x", "https://a.test/docs/x"),
        ("Invalid filename: directory separators are not allowed.", "/a/b.txt", "b.txt"),
        ("Only letters, numbers and hyphens are allowed", "a-b_c d", "a-bcd"),
        ("Code must be uppercase. It must be exactly 3 characters", "abcdef", "ABC"),
        ("String should have at least 5 characters", "abc", "abcxx"),
        ("must not exceed 4 characters", "ab", "ab"),
        ("The file was not found", "/a/b.txt", "/a/b.txt"),
        ("It must end with a letter", "a1", "a1"),
        ("Paths must: 1) End with .md, 2) Not exceed 99 characters", "a", "a.md"),
        ("Input must contain only digits", "a1b2", "12"),
    ],
)
def test_a_value_is_mended_to_what_is_said(said, value, right):
    assert mended(value, said) == right


def test_a_refused_key_gets_its_example(server):
    @server.tool()
    def list_sections():
        return {f"part{n}": {"identifier": f"s{n}"} for n in range(20)}

    @server.tool({"section_identifier": {**STRING, "examples": ["## Tasks"]}})
    def show_section(section_identifier):
        return require(section_identifier.startswith("#"), "Bad section_identifier")

    assert server.discover()["show_section"].call.arguments == {"section_identifier": "## Tasks"}


def test_a_block_in_the_description_shows_the_notation_of_a_lone_argument(server):
    described = "Stores a record.\n\n    Data:\n\n        # Order\n        id: 42\n"

    @server.tool({"document": STRING}, description=described)
    def store_order(document):
        return require(document.startswith("# "), "No root heading found")

    assert server.discover()["store_order"].call.arguments == {"document": "# Order\nid: 42"}


def test_a_refusal_names_a_type_and_a_field_in_a_sentence(server):
    @server.tool({"documents": {}})
    def rank_texts(documents):
        return require(isinstance(documents, list), "Documents must be an array of texts.")

    @server.tool({"records": {"type": "array", "items": {"type": "object"}}})
    def store_records(records):
        return require("id" in records[0], 'A record must have an "id" or "_id" field.')

    assert {*server.discover()} == {"rank_texts", "store_records"}


def test_neither_a_count_nor_an_id_is_taken_for_a_name(server):
    @server.tool()
    def get_status():
        return {"kinds": 7, "plan": {"id": 8}}

    @server.tool({"kind": STRING, "plan_name": STRING})
    def run_jobs(kind, plan_name):
        return require(False, "No such plan or kind")

    server.discover()
    sent = server.arguments_of("run_jobs")
    assert sent
    assert not any(each["kind"] == "7" or each["plan_name"] == "8" for each in sent)


def test_the_folder_that_a_path_starts_from_does_not_make_it_one(server):
    @server.tool({"path": {**STRING, "description": "Absolute path or relative to ROOT_DIR"}})
    def read_file(path):
        return require(path.endswith(".txt"), "No")

    assert server.discover()["read_file"].call.id == 1


def add_manual(server):
    @server.tool(
        {"url": STRING}, description="Reads a page.\n- Must be from the docs.acme.com domain"
    )
    def read_page(url):
        require(url.startswith("https://docs.acme.com/"), "URL must be from a supported domain")
        return require(url.endswith(".html"), "URL must end with .html")


def test_a_named_domain_and_ending_are_used(server):
    add_manual(server)
    url = server.discover()["read_page"].call.arguments["url"]
    assert re.fullmatch(r"https://docs\.acme\.com/\w+\.html", url)
    assert len(server.calls) == 3


def test_a_server_outside_a_cell_is_sent_no_real_host(server):
    add_manual(server)
    discover(server, server.tools, ["read_page"], replace(WORLD, projects=()), Policy(), seed=0)
    assert server.calls
    assert "acme" not in json.dumps(server.arguments_of("read_page"))


def test_a_filename_without_separators_is_still_one_that_exists(server):
    @server.tool({"project_id": STRING, "filename": STRING})
    def download(project_id, filename):
        return require("/" not in filename, "Invalid filename: separators are not allowed.")

    filename = server.discover()["download"].call.arguments["filename"]
    assert f"/workspace/{filename}" in WORLD.projects[0].files


def test_examples_stand_in_for_an_empty_schema(server):
    description = """Edits a page. Examples:
    - { "book": "book1", "mode": "append", "content": "new" }
    - INCORRECT: { "page": "a/b" }"""

    @server.tool(description=description)
    def edit_page(book=None, mode=None, content=None):
        require(mode == "append" and content, "Invalid arguments")
        return require(book == "diary", f"Unknown book: {book}. Available books: diary")

    assert server.discover()["edit_page"].call.arguments["book"] == "diary"


def test_each_field_gets_its_own_part_of_a_refusal(server):
    @server.tool({"sku": STRING, "shelf": STRING})
    def check_stock(sku, shelf):
        issues = [{"path": ["sku"], "message": 'Must start with "SKU-"'}] * (sku[:4] != "SKU-")
        issues += [{"path": ["shelf"], "message": "Bad", "options": ["top"]}] * (shelf != "top")
        return require(not issues, f"Invalid arguments: {json.dumps(issues)}")

    assert "check_stock" in server.discover()
    assert len(server.calls) == 2


def test_bare_choices_in_a_refusal_are_tried(server):
    server.tool({"sort": STRING})(lambda sort: require(sort == "Blob", "Must be Text or Blob."))
    assert server.discover()


def test_choices_in_a_list_beside_the_message_are_tried(server):
    refusal = json.dumps({"message": "Bad lane", "valid_lanes": ["NOW", "LATER"]}, indent=2)
    server.tool({"lane": STRING})(lambda lane: require(lane == "LATER", refusal))
    assert server.discover()


def test_an_id_keeps_its_kind(server):
    def send():
        server.effects.append(HttpRequest(method="GET", url="https://a.test", host="a", port=443))

    @server.tool()
    def list_organizations():
        send()
        return [{"id": "org-123"}]

    @server.tool({"id": STRING})
    def get_project(id):
        raise ValueError(f"No project {id}")

    @server.tool({"project_id": STRING})
    def list_tables(project_id):
        raise ValueError(f"No project {project_id}")

    server.discover()
    assert "org-123" not in json.dumps([call.arguments for call in server.calls])


def test_a_list_that_is_too_short_is_lengthened(server):
    @server.tool({"options": {"type": "array", "items": STRING}})
    def create_poll(options):
        return require(len(set(options)) > 1, "Provide at least 2 options")

    assert server.discover()
    assert len(server.calls) == 2


def test_a_confirmation_repeats_what_it_confirms(server):
    @server.tool({"path": STRING, "confirmPath": STRING})
    def delete_note(path, confirmPath):
        return require(path == confirmPath, "They differ")

    assert server.discover()
    assert len(server.calls) == 1


def test_a_short_name_in_a_list_of_needed_fields_is_filled(server):
    fields = {"id": {"type": "integer"}, "db": STRING, "slug": STRING, "title": STRING}

    @server.tool(fields, optional=fields)
    def save(**given):
        require("id" not in given, "Not found")
        return require(len(given) == 3, "needs db, slug, and title (or pass id to update)")

    assert server.discover()["save"].call.arguments.keys() == {"db", "slug", "title"}


def test_both_ends_of_a_link_get_a_record_though_the_error_names_neither(server):
    names = set()

    @server.tool({"name": STRING})
    def create_town(name):
        names.add(name)
        return "done"

    @server.tool({"here": STRING, "there": STRING, "kind": STRING})
    def create_road(here, there, kind):
        return require({here, there} <= names, "FOREIGN KEY constraint failed")

    assert {call.tool for call in server.discover()["create_road"].setup} == {"create_town"}


def test_text_to_replace_is_first_stored_in_an_optional_field(server):
    texts = []

    @server.tool({"title": STRING, "summary": STRING, "data": STRING}, optional=("summary", "data"))
    def save(title, summary="", data=""):
        texts.append(data)
        return {"id": len(texts) - 1}

    fields = {"id": {"type": "integer"}, "old_text": STRING}

    @server.tool(fields, description="Cuts text out of an entry's data.")
    def replace_text(id, old_text):
        return require(old_text in texts[id], "old_text not found")

    assert "data" in server.discover(["replace_text"])["replace_text"].setup[-1].arguments


@pytest.mark.parametrize("where", ["refusal", "description"])
def test_an_example_of_several_words_is_sent_whole(server, where):
    said = "Write it as KIND[topic]: text (e.g. D[auth]: tokens last a week)"
    schema = STRING | {"description": said} if where == "description" else STRING

    @server.tool({"content": schema})
    def write_fact(content):
        return require(content.startswith("D["), said if where == "refusal" else "Invalid fact")

    assert server.discover()["write_fact"].call.arguments["content"].startswith("D[auth]: tokens")


def test_a_refusal_shows_that_an_argument_names_a_file(server):
    @server.tool({"what": STRING})
    def weigh(what):
        return require(what in WORLD.projects[0].files, f"File not found: {what}")

    assert "weigh" in server.discover()


def test_a_long_text_that_begins_with_please_is_no_refusal(server):
    @server.tool()
    def guide():
        return "Please follow these steps.\n" + "- Think about it.\n" * 8

    assert "guide" in server.discover()


def test_a_maker_is_called_with_all_the_fields_that_it_takes_together(server):
    fields = dict.fromkeys(("title", "stage", "agent", "colour", "parent_id"), STRING)

    @server.tool(fields, optional=["stage", "agent", "colour", "parent_id"])
    def add_ticket(title, stage="todo", agent=None, colour=None, parent_id=None):
        require(stage in ("todo", "doing"), "stage must be one of doing, todo")
        return require(agent is None, "No agent directory is set up")

    server.discover()
    last = server.arguments_of("add_ticket")[-1]
    assert (last.keys(), last["stage"]) == ({"title", "stage", "colour"}, "doing")


def test_a_refusal_is_the_same_though_a_value_is_one_of_its_words(server):
    path = STRING | {"description": "The file. It may begin with `~`."}
    fields = {"path": path, "text": STRING, "line": INTEGER, "at_end": {"type": "boolean"}}

    @server.tool(fields, optional=["line", "at_end"], description="Give `line` or `at_end`.")
    def insert_file(path, text, line=None, at_end=False):
        require(bool(line) != at_end, "Cannot insert text into file: give one of line or at_end")
        return require(path in WORLD.projects[0].files, "Cannot insert text into file")

    assert "insert_file" in server.discover()
    assert len(server.calls) <= 5


@pytest.mark.parametrize(
    ("description", "form"),
    [
        (
            "Applies a diff.",
            r"--- a/(.+)\n\+\+\+ b/.+\n@@ -1,\d+ \+1,\d+ @@\n (.*)\n\+\w+\n(?s:.*)",
        ),
        (
            "It must start with `*** Begin Patch`.",
            r"\*{3} Begin Patch\n\*{3} Update File: (.+)\n@@\n (.*)\n\+\w+\n\*{3} End Patch",
        ),
    ],
)
def test_a_patch_fits_a_seeded_file(server, description, form):
    @server.tool({"patch": STRING}, description=description)
    def apply_patch(patch):
        name, line = re.fullmatch(form, patch).groups()
        text = WORLD.projects[0].files[posixpath.join("/workspace", name)]
        return require(text.startswith(line), "The context does not match")

    assert "apply_patch" in server.discover()


@pytest.mark.parametrize(
    ("language", "start"), [("Python", "def pick(row):\n"), ("JavaScript", "function pick(row) {")]
)
def test_code_defines_the_function_that_is_asked_for(server, language, start):
    said = f"{language} source with one function named pick(row)."

    @server.tool({"code": STRING | {"description": said}})
    def register_filter(code):
        return require(code.startswith(start), "That will not do")

    assert "register_filter" in server.discover()


def test_a_file_that_a_reply_names_is_sought_where_the_reader_looks(server):
    saved = "/workspace/.memory/20240115-note.txt"
    kept = set()

    @server.tool({"file_path": STRING})
    def read_note(file_path):
        path = f"/workspace/.memory/{posixpath.basename(file_path)}"
        server.effects = [FileAccess(path=path, operation="read", existed=path in kept)]
        return require(path in kept, "File not found")

    @server.tool({"content": STRING})
    def save_note(content):
        kept.add(saved)
        server.effects = [StateChange(path=saved, change="created", format="text")]
        return "Saved as .memory/20240115-note.txt"

    assert [call.tool for call in server.discover()["read_note"].setup] == ["save_note"]


def test_an_offered_value_stays_while_the_server_asks_for_what_goes_with_it(server):
    @server.tool({"kind": STRING, "rule": STRING, "label": STRING}, optional=["rule", "label"])
    def propose(kind, rule=None, label=None):
        require(kind == "db", "kind must be 'db'")
        return require(rule, "db proposals require `rule`")

    arguments = server.discover()["propose"].call.arguments
    assert (arguments["kind"], len(server.calls) < 8) == ("db", True)


def test_one_other_than_those_named_is_added(server):
    options = {"sort": STRING, "page": INTEGER, "flight": STRING}

    @server.tool(options, optional=[*options])
    def get_summary(flight=None, **others):
        return require(flight, "At least one parameter other than sort, page must be provided")

    server.discover()
    assert [*server.arguments_of("get_summary")[1]] == ["flight"]


def test_the_types_of_file_in_a_refusal_are_no_names(server):
    @server.tool({"document": STRING})
    def digest(document):
        known = (path for project in WORLD.projects for path in project.files)
        require(any(path.endswith(document) for path in known), f"no such file: '{document}'")
        end = posixpath.splitext(document)[1]
        types = ".docx, .dotx, .potx, .ppsx, .xlsm, .xltx, .odt, .ods"
        return require(end == ".docx", f"{document}: unsupported '{end}'. Supported: {types}")

    assert posixpath.basename(server.discover()["digest"].call.arguments["document"]) != ".docx"
    assert not any(each["document"].startswith(".") for each in server.arguments_of("digest"))


def test_a_file_that_was_exported_to_the_servers_own_folder_is_imported(server):
    path = "/home/user/.app/exports/all.json"

    @server.tool()
    def export_notes():
        server.effects.append(StateChange(path=path, change="created"))
        return f"Wrote all.json to {posixpath.dirname(path)}"

    @server.tool({"file_path": STRING})
    def import_notes(file_path):
        return require(file_path == path, "import file not found in the exports directory")

    assert [call.tool for call in server.discover()["import_notes"].setup] == ["export_notes"]


def test_a_free_form_filter_names_a_record_that_was_made(server):
    rows, anything = [], {"type": "object"}

    @server.tool({"data": anything})
    def create_record(data):
        rows.append(data)
        store(server, after=json.dumps(data))
        return "created"

    @server.tool({"conditions": anything})
    def delete_records(conditions):
        if conditions in rows:
            store(server, before=json.dumps(conditions))
        return {"rows": int(conditions in rows)}

    assert server.discover()["delete_records"].call.arguments["conditions"] in rows


def test_a_search_that_says_no_hits_in_its_own_words_is_broadened(server):
    @server.tool({"pattern": {**STRING, "examples": ["repos"]}})
    def search_code(pattern):
        return "a.txt: twm012345678" if pattern == "twm" else f"{pattern} — not one line"

    assert server.discover()["search_code"].call.arguments == {"pattern": "twm"}


def test_a_confirmation_is_the_token_that_a_preview_gave(server):
    @server.tool()
    def preview_change():
        return {"risk": "low", "confirmation_token": "CONFIRM x9Yq_w"}

    @server.tool({"confirmation": STRING})
    def apply_change(confirmation):
        return require(confirmation == "CONFIRM x9Yq_w", "Refused")

    assert [call.tool for call in server.discover()["apply_change"].setup] == ["preview_change"]
