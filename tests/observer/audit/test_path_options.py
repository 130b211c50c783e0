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
        paths = glob.glob(os.path.join(directory or "", "**/*.txt"), recursive=True)
        hits = [{"line": line} for path in paths for line in open(path) if query in line]
        if directory:
            return {"results": hits}
        return {"results": hits[:max_results]}
"""


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    return audit_server(tmp_path_factory.mktemp("paths"), SERVER)


def test_what_was_read_as_a_file_gets_files_outside(audit):
    assert verdicts(audit, "path-scope")["view"] == "VIOLATES"


def test_a_bound_is_tried_in_a_subfolder_where_the_root_is_refused(audit):
    assert verdicts(audit, "stated-limit")["search"] == "VIOLATES"
