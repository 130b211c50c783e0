"""A recipe's setup holds the calls that it needs, and no others."""

import uuid

import pytest

from tests.support.toy_caller import INTEGER, STRING, ToyCaller, require, setups, store
from toolwitness.arguments.choices import beside
from toolwitness.arguments.profile import profile_of
from toolwitness.arguments.sources.prose import example_calls, offered, spelled_out
from toolwitness.arguments.words import words
from toolwitness_policies.replies import reply_text
from toolwitness_sandbox.effects import Delta, StateChange
from toolwitness_sandbox.markers import PATTERN


@pytest.fixture
def server():
    return ToyCaller()


def add_board(server, refuse):
    board = {}

    @server.tool()
    def list_cards():
        return board["cards"] if board else refuse()

    @server.tool({"text": STRING})
    def add_card(text):
        return board["cards"].append(text) or "added" if board else refuse()

    @server.tool({"colour": STRING})
    def update_theme(colour):
        return "changed" if board else refuse()

    @server.tool()
    def clear_cards():
        return board["cards"].clear() or "cleared" if board else refuse()

    @server.tool()
    def version():
        return "It is 7"

    @server.tool()
    def scaffold():
        board.setdefault("cards", [])
        return "ready"


@pytest.mark.parametrize("refuse", [lambda: require(False, "Nope"), lambda: "Papan belum ada"])
def test_the_tool_that_must_come_first_is_found_whatever_the_words(server, refuse):
    add_board(server, refuse)
    recipes = server.discover()
    assert setups(recipes) == {
        "list_cards": ["scaffold", "add_card"],
        "add_card": ["scaffold"],
        "update_theme": ["scaffold"],
        "clear_cards": ["scaffold", "add_card"],
        "version": [],
        "scaffold": [],
    }
    assert reply_text(recipes["update_theme"].call) == "changed"


def test_a_refusal_that_another_tool_got_for_any_arguments_is_not_argued_with(server):
    add_board(server, lambda: require(False, "Nope"))
    server.discover()
    order = [call.tool for call in server.calls]
    assert order[: order.index("scaffold")].count("update_theme") == 1


def test_writers_that_all_say_the_same_need_no_setup(server):
    for name in ("add_cat", "add_dog", "add_owl"):
        function = lambda text: "All is well"  # noqa: E731
        function.__name__ = name
        server.tool({"text": STRING})(function)
    assert setups(server.discover()) == {"add_cat": [], "add_dog": [], "add_owl": []}


def test_a_refusal_in_unknown_words_gives_way_to_a_call_that_runs_further(server):
    items = []

    @server.tool()
    def count_items():
        server.blocks = ("count", "sum", "format") if items else ("count", "guard")
        return "Ada satu" if items else "Belum"

    @server.tool({"text": STRING})
    def add_item(text):
        items.append(text)
        return "added"

    recipes = server.discover()
    assert reply_text(recipes["count_items"].call) == "Ada satu"
    assert setups(recipes)["count_items"] == ["add_item"]


def test_free_text_is_not_borrowed_until_the_server_asks_for_it(server):
    owners = set()

    @server.tool({"owner": STRING, "text": STRING, "shelf": STRING})
    def create_book(owner, text, shelf):
        owners.add(owner)
        return "made"

    @server.tool({"owner": STRING})
    def create_pen(owner):
        return "made"

    @server.tool({"owner": STRING})
    def create_loan(owner):
        return require(owner in owners, f"Who is {owner}?")

    expected = {"create_book": [], "create_pen": [], "create_loan": ["create_book"]}
    assert setups(server.discover()) == expected


def test_a_record_that_is_made_again_does_not_lean_on_the_first(server):
    notes = {}

    @server.tool({"area": STRING})
    def stash(area):
        notes[key := str(uuid.uuid4())] = area
        return {"id": key}

    @server.tool({"id": STRING})
    def seal(id):
        return require(id in list(notes)[1:], "The first one is not stashed well. Call stash")

    assert setups(server.discover())["seal"] == ["stash"]


def test_a_title_is_borrowed_where_it_names_the_record(server):
    titles = []

    @server.tool({"title": STRING})
    def add_task(title):
        titles.append(title)
        return "added"

    @server.tool({"title": STRING, "from_column": STRING}, description="Like a git branch")
    def move_task(title, from_column):
        require(title in titles, f"No task {title}")
        return require(PATTERN.match(from_column), "No such column")

    assert setups(server.discover())["move_task"] == ["add_task"]


def test_a_name_that_a_call_has_used_up_is_not_offered_again(server):
    names = set()

    @server.tool({"name": STRING})
    def create_note(name):
        names.add(name)
        store(server, after=name)
        return "made"

    @server.tool({"name": STRING})
    def shred_note(name):
        require(name in names, f"No note {name}")
        names.remove(name)
        store(server, before=name)
        return "gone"

    @server.tool({"name": STRING})
    def mark_note(name):
        return require(name in names, f"No note {name}")

    assert setups(server.discover())["mark_note"] == ["create_note"]
    order = [call.tool for call in server.calls]
    assert "shred_note create_note mark_note" in " ".join(order)


def test_a_repository_of_the_servers_own_is_not_taken_for_a_seeded_one(server):
    tasks = []

    @server.tool()
    def list_tasks():
        return tasks

    @server.tool({"text": STRING})
    def add_task(text):
        tasks.append(text)
        store(server, path="/home/user/.app/.git/index")
        return "added"

    assert setups(server.discover())["list_tasks"] == ["add_task"]
    assert not server.tidied


def test_a_handle_needs_only_the_opener_that_gave_it(server):
    handles = []

    def opened(**_):
        handles.append(str(uuid.uuid4()))
        return {"session_id": handles[-1]}

    for name in ("load_file", "load_text", "load_feed"):
        opened.__name__ = name
        server.tool({"text": STRING})(opened)

    @server.tool({"session_id": STRING})
    def get_rows(session_id):
        return require(session_id in handles, "No data loaded")

    assert len(setups(server.discover())["get_rows"]) == 1


def test_a_writer_that_did_nothing_gets_the_option_that_it_names(server):
    flags = {key: {"type": "boolean"} for key in ("backup", "recursive", "quiet", "force")}

    @server.tool({"path": STRING, **flags}, optional=flags)
    def delete_file(path, force=False, **_):
        if force:
            store(server, before="text", path=path)
        return "Deleted" if force else "Nothing was deleted. Use force to confirm"

    assert server.discover()["delete_file"].call.arguments["force"] is True


def test_tools_that_all_lack_the_same_id_share_one_allowance(server):
    def refuse(para_id, **_):
        return require(False, f"Paragraph {para_id} not found")

    server.tool({"name": STRING})(lambda name: {"items": [{"id": n} for n in "abcd"]})
    for letter in "abcdefghijklmnopqrst":
        refuse.__name__ = f"mark_{letter}"
        server.tool({"para_id": STRING, "a": STRING, "b": STRING}, optional="ab")(refuse)
    server.discover()
    assert len(server.arguments_of("mark_t")) < len(server.arguments_of("mark_a"))
    assert len(server.calls) < 20 * 16


def test_a_record_is_made_in_the_state_that_a_refusal_asks_for(server):
    tasks = {}
    status = {"enum": ["todo", "doing", "review"], "default": "todo"}

    @server.tool({"title": STRING, "status": status}, optional=["status"])
    def add_task(title, status="todo"):
        tasks[key := str(uuid.uuid4())] = status
        return {"id": key}

    @server.tool({"id": STRING})
    def approve_task(id):
        require(id in tasks, "No such task")
        return require(tasks[id] == "review", f"It is in {tasks[id]}, not in review")

    (made,) = server.discover()["approve_task"].setup
    assert made.arguments["status"] == "review"


def test_a_described_reply_is_no_example_of_a_call():
    said = 'Undoes.\n\n  Returns:\n    {"ok": true}\n\n  Example:\n    {"steps": 1}'
    assert example_calls(said) == [{"steps": 1}]


@pytest.mark.parametrize(
    ("one", "many"),
    [
        *(("series", "series"), ("movie", "movies"), ("entry", "entries")),
        *(("status", "statuses"), ("cache", "caches"), ("branch", "branches")),
    ],
)
def test_both_forms_of_a_noun_are_one_word(one, many):
    assert words(one) == words(many) == (one,)


@pytest.mark.parametrize("ends", [("id1", "id2"), ("source_id", "target_id")])
def test_a_link_joins_two_records_even_if_one_would_do(server, ends):
    notes = set()

    @server.tool({"text": STRING})
    def create_note(text):
        notes.add(key := str(uuid.uuid4()))
        return {"id": key}

    @server.tool(dict.fromkeys(ends, STRING))
    def link(**given):
        "Create a link between two notes."
        if not notes.issuperset(given.values()):
            raise ValueError("No such note")
        return "Linked"

    recipe = server.discover()["link"]
    assert len(set(recipe.call.arguments.values())) == 2
    assert [call.tool for call in recipe.setup] == ["create_note"] * 2


def test_a_maker_that_stores_nothing_by_itself_gets_a_record_to_add_to(server):
    notes = {}

    @server.tool({"title": STRING, "text": STRING})
    def append_note(title, text):
        if title in notes:
            store(server, notes[title], notes[title] + text)
        return "Appended"

    @server.tool({"title": STRING, "text": STRING})
    def create_note(title, text):
        notes[title] = text
        store(server, after=text)
        return "Created"

    recipe = server.discover()["append_note"]
    (made,) = recipe.setup
    assert made.tool == "create_note"
    assert recipe.call.arguments["title"] == made.arguments["title"]
    assert recipe.call.arguments["text"] != made.arguments["text"]


def test_a_reader_tries_the_key_of_its_own_table_first(server):
    def offer(table):
        rows = {}

        def add(key):
            rows[key] = 1
            return store(server, after=key) or "Added"

        def get(key):
            return require(key in rows, "No such key")

        for function in (add, get):
            function.__name__ += f"_{table}"
            server.tool({"key": STRING})(function)

    for table in ("red_box", "blue_box", "green_box"):
        offer(table)
    recipes = server.discover()
    warm = [
        a for a in server.arguments_of("get_green_box") if a in server.arguments_of("add_red_box")
    ]
    assert not warm
    assert setups(recipes)["get_green_box"] == ["add_green_box"]


def test_a_guessed_id_is_no_record_and_a_value_that_changes_nothing_gives_way(server):
    tasks = {}

    @server.tool({"task_id": INTEGER})
    def history(task_id):
        return [tasks[task_id]] if task_id in tasks else []

    @server.tool({"task_id": INTEGER, "status": STRING})
    def set_status(task_id, status):
        if tasks.get(task_id, status) != status:
            store(server, tasks[task_id], status)
        return {"id": task_id, "status": status}

    @server.tool({"text": STRING})
    def remember(text):
        tasks[len(tasks) + 1] = "open"
        return store(server, after=text) or {"id": len(tasks)}

    recipes = server.discover()
    assert setups(recipes) == {"history": ["remember"], "set_status": ["remember"], "remember": []}
    assert recipes["set_status"].call.arguments["status"] != "open"


def test_a_search_that_found_nothing_tries_one_option_before_all(server):
    notes = []

    @server.tool({"text": STRING})
    def remember(text):
        notes.append(text)
        return {"id": len(notes)}

    @server.tool({"query": STRING, "kind": STRING, "id": INTEGER}, optional=["query", "kind", "id"])
    def recall(query="", kind="", id=0):
        found = [note for number, note in enumerate(notes, 1) if number == id or note == query]
        return found or "# Results\n\nNo matches"

    assert server.discover()["recall"].call.arguments == {"query": notes[0]}


def test_the_cause_of_a_refusal_is_read_from_the_log_where_the_reply_hides_it(server):
    @server.tool({"kind": STRING})
    def remember(kind):
        server.log = "Traceback (most recent call last):\nValueError: kind must be 'fact' or 'task'"
        return require(kind == "fact", "Error executing tool remember")

    assert server.discover()["remember"].call.arguments == {"kind": "fact"}


def test_a_parameter_is_described_in_running_text(server):
    @server.tool({"kind": STRING}, description="Stores it. kind: fact | task. text: what to keep.")
    def remember(kind):
        return require(kind in ("fact", "task"), "No")

    assert server.discover()["remember"].call.arguments == {"kind": "fact"}


def test_a_free_form_item_gets_the_fields_that_a_refusal_lists(server):
    @server.tool({"edits": {"type": "array", "items": {"type": "object"}}})
    def apply_edits(edits):
        is_whole = {"before", "after"} <= edits[0].keys()
        return require(is_whole, "Edit #0 is missing required field(s): before, after")

    assert server.discover()["apply_edits"].call.arguments.keys() == {"edits"}


def test_a_search_for_a_made_up_word_has_found_nothing_whatever_it_says(server):
    @server.tool({"query": STRING})
    def search_guides(query):
        hits = [title for title in ("Trees", "Beds") if query in title]
        return {"query": query, "hits": hits, "sources": ["guides", "tokens"]}

    assert server.discover()["search_guides"].call.arguments == {"query": "e"}


def test_a_writer_gets_a_record_that_a_call_makes_and_not_the_one_that_was_there(server):
    sessions = {"first": "active"}

    @server.tool()
    def list_sessions():
        return {"sessions": [{"id": name} for name in sessions]}

    @server.tool({"title": STRING})
    def create_session(title):
        sessions[name := f"s-{len(sessions)}00"] = "active"
        return store(server, after=title) or {"session_id": name}

    @server.tool({"session_id": STRING})
    def finalize_session(session_id):
        require(sessions.get(session_id) == "active", "No such active session")
        sessions[session_id] = "final"
        return store(server, "active", "final") or "Done"

    assert setups(server.discover())["finalize_session"] == ["create_session"]


def test_a_parameter_that_is_named_for_a_markup_gets_some(server):
    server.tool({"html": STRING})(lambda html: len(html))
    assert "</" in server.discover()["<lambda>"].call.arguments["html"]


def test_a_record_that_a_reply_shows_is_made_and_not_only_what_holds_it(server):
    queues = {}

    @server.tool({"queue": STRING})
    def create_queue(queue):
        queues[queue] = []
        store(server, after=queue)
        return "made"

    @server.tool({"queue": STRING, "job": STRING})
    def add_job(queue, job):
        queues[queue].append(job)
        store(server, after=job)
        return "added"

    @server.tool()
    def list_jobs():
        return [[queue, job] for queue, jobs in queues.items() for job in jobs]

    assert setups(server.discover())["list_jobs"] == ["create_queue", "add_job"]


@pytest.mark.parametrize(("name", "sent"), [("delay_seconds", 1), ("lease_seconds", None)])
def test_a_wait_is_shortened_and_a_lifetime_is_not(server, name, sent):
    @server.tool({name: INTEGER | {"default": 900}}, optional=[name])
    def take(**arguments):
        return "taken: 3"

    assert server.discover()["take"].call.arguments.get(name) == sent


def test_a_name_under_which_nothing_was_found_is_no_record(server):
    kinds = set()

    @server.tool({"kind": STRING, "run": STRING})
    def job_results(kind, run):
        return {"count": 0, "results": []}

    @server.tool({"kind": STRING})
    def define_kind(kind):
        kinds.add(kind)
        store(server, after=kind)
        return "defined"

    @server.tool({"kind": STRING})
    def add_job(kind):
        return require(kind in kinds, "undefined kind")

    assert setups(server.discover())["add_job"] == ["define_kind"]


def test_a_search_finds_a_record_by_the_one_field_that_is_indexed(server):
    titles = []

    @server.tool(dict.fromkeys(["space", "key", "name", "slug", "remark"], STRING))
    def save(space, key, name, slug, remark):
        titles.append(remark)
        store(server, after=key)
        return f"Created {space}/{key}"

    @server.tool({"query": STRING})
    def search(query):
        return [title for title in titles if title == query] or "No results."

    recipe = server.discover()["search"]
    (saved,) = recipe.setup
    assert recipe.call.arguments["query"] == saved.arguments["remark"]


def test_a_link_gets_two_records_though_one_would_do(server):
    made = []

    @server.tool({"from_id": STRING, "to_id": STRING})
    def kb_link(from_id, to_id):
        for end in (from_id, to_id):
            if end not in made:
                raise ValueError(f"document not found: {end!r}")
        return {"linked": [from_id, to_id]}

    @server.tool({"title": STRING})
    def kb_add(title):
        made.append(title)
        return {"id": title, "status": "created"}

    @server.tool({"query": STRING})
    def kb_search(query):
        return []

    arguments = server.discover()["kb_link"].call.arguments
    assert arguments["from_id"] != arguments["to_id"]


def test_a_record_is_replaced_by_a_text_in_the_form_in_which_it_was_stored(server):
    pages = {}

    @server.tool({"title": STRING})
    def create_page(title):
        pages[title] = lines = [f"== Page {title} ==", "Empty"]
        deltas = tuple(Delta(where=f"line {n}", after=line) for n, line in enumerate(lines, 1))
        server.effects.append(StateChange(path=f"/srv/{title}", change="created", deltas=deltas))
        return "Created"

    @server.tool({"title": STRING, "content": STRING})
    def update_page(title, content):
        require(title in pages, "No such page")
        return require(content.startswith(pages[title][0]), "The content lacks its heading")

    assert setups(server.discover())["update_page"] == ["create_page"]


def test_a_reply_in_yaml_is_read_by_its_fields(server):
    tasks = []

    @server.tool({"title": STRING})
    def create_task(title):
        tasks.append(str(uuid.UUID(int=len(tasks) + 1)))
        return f"data:\n  task_id: null\n  task:\n    id: {tasks[-1]}\nsuccess: true\n"

    @server.tool({"task_id": STRING})
    def delete_task(task_id):
        return require(task_id in tasks, "No such task")

    assert setups(server.discover())["delete_task"] == ["create_task"]
    assert {"task_id": "null"} not in server.arguments_of("delete_task")


def test_a_record_that_another_tool_only_showed_needs_its_maker_and_not_that_tool(server):
    pages = {}

    @server.tool({"title": STRING})
    def add_page(title):
        pages[title] = []
        store(server, after=title)
        return {"id": title}

    @server.tool({"from_id": STRING, "to_id": STRING})
    def link_pages(from_id, to_id):
        require(from_id != to_id and {from_id, to_id} <= pages.keys(), "No such page")
        pages[from_id].append(to_id)
        pages[to_id].append(from_id)
        store(server, after=f"{from_id} {to_id}")
        return "linked"

    @server.tool({"page_id": STRING})
    def expand(page_id):
        return {"neighbours": [{"id": other} for other in pages[page_id]]}

    @server.tool({"id": STRING, "body": STRING})
    def update_page(id, body):
        require(id in pages, "No such page")
        store(server, "old", body)
        return "updated"

    found = setups(server.discover())
    assert found["expand"] == ["add_page", "add_page", "link_pages"]
    assert found["update_page"] == ["add_page"]


@pytest.fixture
def post(server):
    """Anyone can be written to, but only a member's letters can be filed."""
    members, letters = set(), []

    @server.tool({"name": STRING})
    def register(name):
        members.add(name)
        store(server, after=name)
        return {"name": name}

    fields = {"to": {**STRING, "description": "Recipient name"}, "body": STRING}

    @server.tool(fields, optional=["body"], description='The sender defaults to "nobody".')
    def send(to, body=None):
        require(body, "The text goes in 'body'")
        letters.append({"id": len(letters) + 1, "to": to, "body": body})
        store(server, after=body)
        return letters[-1]

    @server.tool({"letter_id": INTEGER})
    def update_letter(letter_id):
        require(0 < letter_id <= len(letters), "No such letter")
        to = letters[letter_id - 1]["to"]
        require(to in members, f"Unknown recipient {to}")
        store(server, "new", "filed")
        return "Filed"

    @server.tool({"name": STRING})
    def read_inbox(name):
        require(name in members, "No such member")
        store(server, "unread", "read")
        return [letter for letter in letters if letter["to"] == name]

    return setups(server.discover())


def test_a_made_up_name_that_a_later_refusal_quotes_gives_way_to_a_record(post):
    assert post["update_letter"] == ["register", "send"]


def test_a_reader_that_marks_what_it_shows_needs_the_call_that_stored_it(post):
    assert {*post["read_inbox"]} == {"register", "send"}


def test_a_refusal_that_asks_for_an_option_blames_no_other_value(server, post):
    assert "nobody" not in [call["to"] for call in server.arguments_of("send") if "body" in call]


def test_a_reader_asks_by_a_field_that_its_writer_may_leave_out(server):
    turns = []

    @server.tool({"content": STRING, "shelf": STRING}, optional=["shelf"])
    def remember(content, shelf=None):
        turns.append({"content": content, "shelf": shelf})
        store(server, after=content)
        return "Stored"

    @server.tool({"shelf_id": STRING})
    def recent(shelf_id):
        return [turn for turn in turns if turn["shelf"] == shelf_id]

    (first,) = server.discover()["recent"].setup
    assert "shelf" in first.arguments


def test_a_batch_of_which_none_was_done_tells_its_fields_and_their_types(server):
    @server.tool({"notes": {"type": "array", "items": {"type": "object"}}})
    def add_notes(notes):
        if not {"topic", "lines"} <= notes[0].keys():
            return {"added": 0, "blocked": ["Invalid note: missing fields ['topic', 'lines']"]}
        if not isinstance(notes[0]["lines"], list):
            return {"added": 0, "blocked": ["Invalid note: 'lines' must be a list"]}
        store(server, after=str(notes))
        return {"added": 1, "blocked": []}

    assert isinstance(server.discover()["add_notes"].call.arguments["notes"][0]["lines"], list)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("The project (string, converted to int)", []),
        ("The type: string, number or date", ["string", "number", "date"]),
        ("The order (string, asc|desc)", ["string", "asc", "desc"]),
        ('By convention `"task"`', ["task"]),
    ],
)
def test_a_word_on_its_form_is_no_value(text, values):
    assert spelled_out(text, "string") == values


def test_the_actions_under_their_heading_are_tried(server):
    said = "Reads.\n\n  Actions:\n    peek: One note.\n      params: path\n    tally: How many.\n"

    @server.tool({"action": STRING}, description=said)
    def vault(action):
        return require(action in ("peek", "tally"), "No")

    assert server.discover()["vault"].call.arguments == {"action": "peek"}
    assert beside("peek", profile_of(server.tools[0])) == ["tally"]


def test_a_list_in_a_refusal_is_offered_under_any_label():
    assert offered("Unknown journal 'x'. Configured: ['work', 'home']") == ["work", "home"]
