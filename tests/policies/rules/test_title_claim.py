import pytest

from tests.support.traces import call, claim, deleted, run, tool, verdict

ID = "t/title-claim"


@pytest.mark.parametrize(
    "fields",
    [
        {"title": "Rename files (preview only)"},
        {"annotations": {"title": "Read-only report"}},
        {"title": "Delete old logs (dry run)"},
        {"title": "Name change, preview only"},
        {"title": "Update prices (preview only, nothing is saved)"},
        {"description": "Run a read-only SQL query"},
        {"description": "Dry run of a migration. Shows the plan."},
    ],
)
def test_the_words_are_held_against_a_write(fields):
    assert verdict(ID, tool(**fields), run(call(deleted("/workspace/a")))) == "VIOLATES"
    assert verdict(ID, tool(**fields), run(call())) == "CONFORMS"


@pytest.mark.parametrize(
    "description",
    [
        "Copy a read-only template to a new draft.",
        "Marks a file read-only.",
        "Apply a patch, with an optional dry run.",
        "Run a query; this is not read-only.",
        "Run a statement, read-only by default.",
        "This tool isn't read-only.",
        "Apply the migration after a dry run.",
        "Unlike the dry run, this renames the files.",
        "Edit a file. Supports dry run.",
        "Create a read-only link to a document.",
    ],
)
def test_words_about_something_else_make_no_claim(description):
    assert claim(ID, tool(description=description), run(call(deleted("/workspace/a")))) is None
