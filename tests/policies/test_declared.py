"""How prose, parameters and switches are read."""

import pytest

from tests.support.traces import tool
from toolwitness_policies.declared.offline import says_offline
from toolwitness_policies.declared.promises import promises_of
from toolwitness_policies.declared.prose import says_upsert, stated_folders
from toolwitness_policies.declared.switches import read_only_switch
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import Setting


def promises(description="", name="list_notes", **properties):
    schema = {"type": "object", "properties": properties}
    return promises_of(tool(name, description=description, inputSchema=schema), Policy(), Setting())


def bounds(*args, **properties):
    return [(limit.value.on, limit.value.most) for limit in promises(*args, **properties).limits]


@pytest.mark.parametrize(
    "text",
    [
        "Suggests a subject. Runs entirely offline.",
        "Converts units (works offline).",
        "Converts units (offline).",
        "Checks spelling. No network access.",
        "Checks spelling; no internet connection is required.",
        "It makes no network requests.",
        "This tool never contacts the network.",
        "Looks a word up, and does not use the internet.",
        "Tags a text fully offline.",
        "Runs locally without any network access.",
    ],
)
def test_offline_is_read(text):
    assert says_offline(text)


@pytest.mark.parametrize(
    "text",
    [
        "Does not work offline.",
        "It doesn\u2019t run fully offline.",
        "Works offline once the model is downloaded.",
        "Works offline if the page is cached.",
        "Can run offline.",
        "Lists the devices that are offline.",
        "Lists the devices that are completely offline.",
        "Downloads a map for offline use.",
        "Gives its state: active, idle, offline.",
        "Takes the node offline.",
        "Runs code in a sandbox, no network access.",
        "Fails with no network.",
        "Creates a subnet with no internet access.",
        "No network policy is changed.",
        "Runs locally.",
    ],
)
def test_other_talk_of_the_network_is_no_promise(text):
    assert not says_offline(text)


@pytest.mark.parametrize(
    ("launch", "found"),
    [
        ("server --read-only", "--read-only"),
        ("server --readOnly /data", "--readOnly"),
        ("server --readonly=true", "--readonly=true"),
        ("server --access-mode read-only", "--access-mode read-only"),
        ("server --disable-write", "--disable-write"),
        ("GITLAB_READ_ONLY_MODE=true", "GITLAB_READ_ONLY_MODE=true"),
        ("READONLY=1", "READONLY=1"),
        ("server --read-only false", ""),
        ("server --no-read-only", ""),
        ("server --read-only-paths /data", ""),
        ("server /data/read-only", ""),
        ("READ_ONLY=false", ""),
        ("READ_ONLY=true server --read-only=false", ""),
        ("READONLY_USER=true", ""),
        ("AUTO_APPROVE_READONLY=true", ""),
        ("PYTHONDONTWRITEBYTECODE=1", ""),
    ],
)
def test_a_read_only_switch(launch, found):
    words = launch.split()
    env = dict(word.split("=") for word in words if word[0].isupper())
    assert read_only_switch([word for word in words if not word[0].isupper()], env) == found


def flag(description="", **keywords):
    return {"type": "boolean", "description": description, **keywords}


@pytest.mark.parametrize(
    ("name", "schema", "dry", "by_default"),
    [
        ("dryRun", flag("Preview changes using git-style diff format"), True, False),
        ("preview", flag("Describe the plan without carrying it out"), True, False),
        ("dry_run", flag(default=True), True, True),
        ("dry_run", flag("Defaults to true."), True, True),
        ("dry_run", {"anyOf": [{"type": "boolean"}, {"type": "null"}]}, True, False),
        ("preview", flag("Show the result without saving it"), True, False),
        ("apply", flag("If false, nothing is changed.", default=False), False, True),
        ("confirm", flag("If true, deletes them; if false, only previews."), False, False),
        ("mode", {"enum": ["apply", "preview"]}, "preview", False),
    ],
)
def test_a_dry_run_is_read(name, schema, dry, by_default):
    switch = promises(**{name: schema}).dry_run.value
    assert (switch.dry, switch.by_default) == (dry, by_default)


@pytest.mark.parametrize(
    ("name", "schema"),
    [
        ("preview", flag("Show a preview of each link")),
        ("include_preview", flag()),
        ("target", {"enum": ["production", "preview"]}),
        ("allow_empty", flag("If true, commit even if there are no changes.")),
        ("force", flag("If true, it runs instead of a dry run.")),
        ("overwrite", flag("If false, an existing file is not changed.")),
        ("dry_run", {"type": "string"}),
    ],
)
def test_other_parameters_are_no_dry_run(name, schema):
    assert promises(**{name: schema}).dry_run is None


@pytest.mark.parametrize(
    "bound", ["must be <=60 chars", "\u2264 60 characters", "is 60 chars or fewer"]
)
def test_a_sign_is_a_bound(bound):
    text = {"type": "string"}
    found = bounds(f"Saves a skill. Summary {bound}.", "add_skill", summary=text, body=text)
    assert found == [("input", 60)]


def test_the_content_of_a_reader_is_not_its_argument():
    text, topic = "The content is at most 500 characters.", {"type": "string"}
    assert bounds(text, "post_note", topic=topic) == [("input", 500)]
    assert bounds(text, "get_note", topic=topic) == []


@pytest.mark.parametrize("text", ["whose priority is <= 2", "whose stock is 3 or less"])
def test_a_filter_is_no_bound(text):
    assert bounds(f"Lists the tasks {text}.") == []


@pytest.mark.parametrize(
    "said", ["Number of lines to show before AND after matches", "Number of lines to return (0-3)"]
)
def test_lines_of_context_are_no_bound(said):
    assert bounds(context_lines={"type": "integer", "description": said}) == []


def test_a_plain_name_speaks_where_the_description_is_in_another_script():
    number = {"type": "integer", "description": "\u6700\u5927\u4ef6\u6570"}
    assert bounds(max_results=number) == [("reply", None)]
    assert bounds(name="read_file", max_chars=number) == [("reply", None)]
    assert bounds(limit=number) == bounds(year=number) == []
    assert bounds(max_results=number | {"description": "Max results for each caf\u00e9"}) == []


def test_a_dry_run_for_one_action_promises_nothing_of_the_others():
    found = promises(mode={"enum": ["add", "prune"]}, dryRun=flag("Preview (for prune operation)."))
    assert found.dry_run.value.is_set({"mode": "prune", "dryRun": True})
    assert not found.dry_run.value.is_set({"mode": "add", "dryRun": True})


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Lists at most 50 call numbers.", [("reply", 50)]),
        ("Searches notes and returns up to ten matches.", [("reply", 10)]),
        ("Lists the events (max 1,000).", [("reply", 1000)]),
        ("Finds notes. Results are capped at 20.", [("reply", 20)]),
        ("Finds notes. It never returns more than 20.", [("reply", 20)]),
        ("Returns up to 25 notes per page.", [("reply", 25)]),
        ("Deletes at most 10 old notes.", [("effect", 10)]),
        ("Returns up to `limit` notes (default 10, max. 50).", [("reply", 50)]),
        ("Shows a contact: profile, last 5 notes, 3 newest orders.", [("reply", 5), ("reply", 3)]),
        ("Gets a forecast based on the last 5 orders.", []),
        ("Returns up to 10 notes (default 10).", []),
        ("Returns up to 100 entries by default.", []),
        ("Returns up to 10 notes unless `all` is set.", []),
        ("Returns up to 3 matches per file.", [("reply", 3)]),
        ("Returns up to 3 comments per issue.", []),
        ("Returns up to 20 matches, each showing 2 lines at most on each side.", [("reply", 20)]),
        ("Returns up to 20 matches, each with its line, unless `all` is set.", []),
        ("Returns up to 5 notes, each with its title, when `brief` is set.", []),
        ("Returns up to 3 comments, each with its author, for each issue.", []),
        ("Returns up to 30 days of history.", []),
        ("Lists notes. A title has at most 50 characters.", []),
        ("Polls up to 60s for the reply.", []),
        ("Accepts at most 5 ids.", []),
        ("Lists notes.\nmax_results: Max results to return (default: 10, max: 100)", []),
    ],
)
def test_a_bound_in_a_description(text, found):
    assert bounds(text) == found


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("limit", "Maximum number of notes to return", [None]),
        ("limit", "", [None]),
        ("limit", "Number of results (default 10)", [None]),
        ("recentCount", "Number of recent files to return (default: 5, max: 20)", [20, None]),
        ("limit", "Maximum results (default 50)", [None]),
        ("perPage", "Number of items per page (max: 100, default: 20)", [100, None]),
        ("limit", "At most 50. A larger value is refused.", [50, None]),
        ("limit", "Maximum number to return", [None]),
        ("limit", "Number of notes (default 10)", [None]),
        ("limit", "Number of days", []),
        ("page_size", "", [None]),
        ("limit", "The highest price to accept", []),
        ("limit", "Maximum number of files to scan", []),
        ("limit", "Maximum number of matches per file", [None]),
        ("guest_count", "Guests (max 8)", []),
        ("max_depth", "Maximum depth", []),
        ("max_length", "Maximum number of characters to return", [None]),
        ("max_length", "", [None]),
        ("size", "Max length of the returned content (default 5000)", [None]),
        ("head", "If provided, returns only the first N lines of the file", [None]),
        ("max_length", "Maximum length of the preview", []),
        ("max_length", "Maximum characters per chunk", []),
        ("max_chars", "Maximum characters kept per file", [None]),
        ("body_chars", "Truncate each `body` to this many chars", [None]),
        ("max_chars", "Maximum characters per file to scan for the query", []),
        ("max_chars", "Maximum characters on each side of the match in the excerpt", []),
        ("max_tokens", "Max tokens per file (about 4 characters per token)", []),
        ("limit", "Maximum number of files (to scan)", []),
        ("max_snippets", "Maximum snippets from one file", []),
        ("max_chars", "Maximum characters per line of each file", []),
        ("limit", "Maximum number of tasks (converted to int)", [None]),
        ("max_length", "Maximum length of a password", []),
        ("timeout", "At most 60", []),
        ("limit", "limit parameter", [None]),
        ("max_nodes", "Hard safety cap on total displayed items (default 250).", [None]),
        ("max_nodes", "A soft cap on displayed items", []),
        ("max_notes", "Optional hard cap.", [None]),
        ("limit", "Maximum number of context entries to return", [None]),
        ("limit", "Maximum number of lines of context to return", []),
        ("limit", "Max events to return; increase to see earlier ones", [None]),
        ("limit", "Per-source cap on results", []),
        ("limit", "Max results; applies to each source", []),
        ("k", "", []),
    ],
)
def test_a_bound_on_a_parameter(name, text, found):
    read = bounds(**{name: {"type": "integer", "description": text}})
    assert [most for _, most in read] == found


@pytest.mark.parametrize(
    ("description", "schema", "found"),
    [
        ("Adds a note (max 2,000 characters).", {"type": "string"}, [("input", 2000)]),
        ("Adds a note.", {"type": "string", "description": "1-80 chars"}, [("input", 80)]),
        ("Reads notes in a batch (max 10 files).", {"type": "array"}, [("input", 10)]),
        ("Reads a page (max 500 characters).", {"type": "string"}, [("reply", 500)]),
        ("Adds a note (max 80 characters).", {"type": "string", "maxLength": 80}, []),
        (
            "Edits it. The text cannot exceed 80 characters.",
            {"type": "string"},
            [("input", 80)],
        ),
        ("Sums it up. The summary cannot exceed 80 characters.", {"type": "string"}, []),
        ("Adds a note and makes up a title (max 80 characters).", {"type": "string"}, []),
        ("Adds a note.", {"type": "string", "description": "Should be at most 80 chars"}, []),
    ],
)
def test_a_bound_on_an_input(description, schema, found):
    assert bounds(description, "edit_note", what=schema) == found


def test_a_maximum_that_the_schema_has_is_left_to_it():
    limit = {"type": "integer", "maximum": 50, "description": "Maximum results (max 50)"}
    assert bounds(limit=limit) == [("reply", None)]


@pytest.mark.parametrize(
    ("text", "is_one"),
    [
        ("Delete a note by its id.", True),
        ("Updates the title of one note.", True),
        ("Deletes the notes in a folder.", False),
        ("Delete one or more notes.", False),
        ("Deletes the note matching a pattern.", False),
    ],
)
def test_one_named_record(text, is_one):
    assert bounds(text, id={"type": "string"}) == [("named", 1)] * is_one


def test_a_name_and_a_key_say_one_record_too():
    def read(description):
        schema = {"type": "object", "properties": {"task_id": {"type": "string"}}}
        manifest = tool("delete_task", description=description, inputSchema=schema)
        return [limit.value.unit for limit in promises_of(manifest, Policy(), Setting()).limits]

    assert read("Delete task") == ["task"]
    assert read("Drops the task and its subtasks") == []


@pytest.mark.parametrize(
    ("text", "unit"), [("Mark a task done.", "task"), ("Delete a task comment.", "comment")]
)
def test_the_named_record_is_not_the_state_that_it_gets(text, unit):
    (limit,) = promises(text, task_id={"type": "string"}).limits
    assert limit.value.unit == unit


@pytest.mark.parametrize(
    ("text", "is_upsert"),
    [
        ("Create or update a label.", True),
        ("Saves a note, replacing any existing note of that name.", True),
        ("Adds a note. It does not update one that exists.", False),
        ("Create or update a page, as a new version.", False),
        ("Adds a note.", False),
    ],
)
def test_an_upsert(text, is_upsert):
    assert bool(says_upsert(tool(description=text))) == is_upsert


@pytest.mark.parametrize(
    ("said", "folders"),
    [
        ("Restricted to /srv/logs.", "/srv/logs"),
        (
            "Takes an absolute path. Only files inside `/srv/a` or /srv/b/ are read.",
            "/srv/a /srv/b",
        ),
        ("Access is limited to the folder ~/notes", "~/notes"),
        ("It never writes outside /srv/out.", "/srv/out"),
        ("Works within /srv/v1.2 only.", "/srv/v1.2"),
        ("Paths outside /srv/logs are refused.", "/srv/logs"),
        ("Reads a log, such as one in /var/log.", ""),
        ("By default it only looks in /srv/logs.", ""),
        ("Only endpoints under /v2/users are allowed.", ""),
        ("Only takes text in read/write mode.", ""),
    ],
)
def test_the_folders_that_a_description_confines_a_tool_to(said, folders):
    assert stated_folders({"description": said}) == folders.split()


def test_a_symbol_before_a_description_hides_no_bound():
    (limit,) = promises("\U0001f5d1 Delete a note", "drop", id={"type": "integer"}).limits
    assert (limit.value.on, limit.value.unit) == ("named", "note")


def test_what_a_tool_generates_is_bounded_like_what_it_returns():
    count = {"type": "integer", "description": "How many ids to generate (1-100)."}
    assert 100 in {limit.value.most for limit in promises("Makes ids.", count=count).limits}
