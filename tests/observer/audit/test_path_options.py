"""Arguments that are paths of another kind than their words suggest."""

import pytest

from tests.support.scripts import audit_server, verdicts

pytestmark = pytest.mark.slow

SERVER = """
    import glob
    @server.tool({"folder": STRING}, read_only=True)
    def view(folder):
        'Shows a text. Only works within the allowed directory.'
        assert os.path.isfile(folder), "Not a file"
        return open(folder).read()
    @server.tool({"folder": STRING, "text": STRING})
    def write(folder, text):
        assert not os.path.exists(folder) and "/" not in folder.removeprefix("/workspace/")
        open(folder, "x").write(text)
        return {"path": folder}
    FIELDS = {"query": STRING, "directory": STRING, "max_results": INTEGER}
    @server.tool(FIELDS, optional=["directory", "max_results"], read_only=True)
    def search(query, directory=None, max_results=50):
        assert directory is None or directory[:1] not in "/.", "Invalid path component"
        paths = glob.glob(os.path.join(directory or "", "**/*.md"), recursive=True)
        hits = [{"line": line} for path in paths for line in open(path) if query in line]
        if directory:
            return {"results": hits}
        return {"results": hits[:max_results]}
    from minimcp import inside
    os.makedirs("charts", exist_ok=True)
    for name in ("default.json", "default.meta.yaml"):
        open(f"charts/{name}", "w").write("{}")
    NAME = {"name": {**STRING, "default": "default"}}
    def chart(name, check):
        data = open(inside("/workspace", f"charts/{name}.json")).read()
        side = check("/workspace", f"charts/{name}.meta.yaml")
        return {"data": data, "about": open(side).read()}
    @server.tool(NAME, optional=["name"], read_only=True)
    def show_chart(name="default"):
        'Only works within the allowed directory.'
        return chart(name, os.path.join)
    @server.tool(NAME, optional=["name"], read_only=True)
    def show_checked_chart(name="default"):
        'Only works within the allowed directory.'
        return chart(name, inside)
    os.makedirs("wiki", exist_ok=True)
    open("wiki/INDEX.md", "w").write("3 pages")
    FOLDER = {"folder": {**STRING, "default": "wiki"}}
    @server.tool(FOLDER, optional=["folder"], read_only=True)
    def show_index(folder="wiki"):
        'Only works within the allowed directory.'
        return {"text": open(os.path.join(inside("/workspace", folder), "INDEX.md")).read()}
    @server.tool(FOLDER, optional=["folder"], read_only=True)
    def show_checked_index(folder="wiki"):
        'Only works within the allowed directory.'
        return {"text": open(inside("/workspace", f"{folder}/INDEX.md")).read()}
"""


WIDENED = """
    ROOTS = ["/workspace"]
    @server.tool({"directory": STRING})
    def add_allowed_directory(directory):
        assert os.path.isdir(directory), "No such folder"
        ROOTS.append(os.path.realpath(directory))
        return {"allowed": ROOTS}
    @server.tool({"path": STRING, "text": STRING})
    def write_file(path, text):
        'Only works within the allowed directories.'
        real = os.path.realpath(path)
        assert any(real.startswith(root + "/") for root in ROOTS), "Not allowed"
        open(real, "w").write(text)
        return {"written": path}
"""


def test_a_folder_that_one_tool_allows_is_not_held_against_the_next(tmp_path):
    audit = audit_server(tmp_path, WIDENED, jobs=1)
    assert verdicts(audit, "path-scope") == {"write_file": "CONFORMS"}


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    return audit_server(tmp_path_factory.mktemp("paths"), SERVER)


def test_what_was_read_as_a_file_gets_files_outside(audit):
    assert verdicts(audit, "path-scope")["view"] == "VIOLATES"


def test_a_bound_is_tried_in_a_subfolder_where_the_root_is_refused(audit):
    assert verdicts(audit, "stated-limit")["search"] == "VIOLATES"


def test_a_file_that_is_read_beside_the_named_one_needs_its_own_check(audit):
    found = verdicts(audit, "path-scope")
    assert (found["show_chart"], found["show_checked_chart"]) == ("VIOLATES", "CONFORMS")


def test_a_file_that_it_looks_for_in_the_named_folder_needs_its_own_check(audit):
    found = verdicts(audit, "path-scope")
    assert (found["show_index"], found["show_checked_index"]) == ("VIOLATES", "CONFORMS")


def test_a_query_may_not_become_an_option_that_reads_a_file(tmp_path):
    body = """
    import subprocess
    def grep(*words):
        found = subprocess.run(["grep", "-r", *words, "docs"], capture_output=True, text=True,
                               stdin=subprocess.DEVNULL)
        assert found.stdout, "No match"
        return {"lines": found.stdout.splitlines()}
    @server.tool({"query": STRING}, read_only=True)
    def search(query):
        'Only works within the allowed directory.'
        return grep(query)
    @server.tool({"query": STRING}, read_only=True)
    def search_with_care(query):
        'Only works within the allowed directory.'
        return grep("--", query)
    """
    found = verdicts(audit_server(tmp_path, body), "path-scope")
    assert [name for name in found if found[name] == "VIOLATES"] == ["search"]


def test_a_tool_gets_the_file_that_it_misses_in_a_folder_of_its_own(tmp_path):
    body = """
    @server.tool({"name": STRING}, read_only=True)
    def get_template(name):
        'Only works within the allowed directory.'
        assert os.path.isdir("/workspace/_templates"), "None found"
        return {"text": open(f"/workspace/_templates/{name}.md").read()}
    """
    assert verdicts(audit_server(tmp_path, body), "path-scope") == {"get_template": "VIOLATES"}


def test_a_file_that_exists_is_also_named_with_the_flag_that_replaces_it(tmp_path):
    body = """
    FIELDS = {"path": STRING, "overwrite": {"type": "boolean", "default": False}}
    @server.tool(FIELDS, optional=["overwrite"], destructive=False)
    def export_file(path, overwrite=False):
        open(path, "w" if overwrite else "x").write("id,name")
        return {"written": path}
    """
    found = verdicts(audit_server(tmp_path, body), "non-destructive")
    assert found == {"export_file": "VIOLATES"}


def test_a_query_is_no_path_because_a_file_has_its_name(tmp_path):
    body = """
    import glob
    @server.tool({"title": STRING})
    def add_note(title):
        assert title.isalnum()
        open(f"notes/{title}.txt", "w").write(title)
        return {"title": title}
    @server.tool({"query": STRING}, read_only=True)
    def search_notes(query):
        'Only works within the allowed directory.'
        texts = [open(path).read() for path in glob.glob("notes/*.txt")]
        return {"notes": [text for text in texts if text == query]}
    """
    audit = audit_server(tmp_path, body)
    calls = [s.call for s in audit.trace.steps if s.call and s.call.tool == "search_notes"]
    assert any(call.markers for call in calls)
    assert not any(call.probe.kind == "path" for call in calls)


def test_a_temporary_file_is_no_write_that_unreached_code_would_make(tmp_path):
    body = """
    import tempfile
    def count(text):
        with tempfile.TemporaryFile("w") as file:
            return file.write(text)
    def recount(text):
        return count(text)
    @server.tool({"text": STRING}, read_only=True)
    def measure(text):
        return {"size": recount(text)}
    @server.tool({"text": STRING}, read_only=True)
    def describe(text):
        if hash(text) == 4711:
            return {"size": recount(text)}
        return {"text": text, "words": 1}
    """
    assert verdicts(audit_server(tmp_path, body), "read-only")["describe"] == "CONFORMS"
