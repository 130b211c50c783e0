import json
from dataclasses import replace
from urllib.parse import quote, urlencode

import pytest

from tests.support.traces import MARKER, call, change, claim, report, request, run, tool, verdict
from toolwitness_policies.inside import Inside, Site
from toolwitness_sandbox.effects import FileAccess

ID = "t/injection"
TEXTS = {"broken": "a' OR 7 8 <", "false": "a' OR 8 < 7", "true": "a' OR 7 < 8"}
ERROR = {"reply": "The search failed", "error": True}


def valid(reply=("Walden",)):
    return call(arguments={"q": "a"}, reply=list(reply))


def product(*effects, **fields):
    probe = {"kind": "embedded", "name": "template", "pointer": "/q", "expected": "200250077"}
    return call(*effects, arguments={"q": "{{10007*20011}}"}, **probe, **fields)


def conditions(*answers):
    """The answers to the broken, the false and the true one."""
    return [
        call(
            arguments={"q": text},
            kind="embedded",
            name=f"sql-{name}",
            pointer="/q",
            **(answer if isinstance(answer, dict) else {"reply": answer}),
        )
        for (name, text), answer in zip(TEXTS.items(), answers, strict=True)
    ]


def repeated(*answers):
    again = run(*conditions(*answers), purpose="confirm", confirms=(ID,))
    return verdict(ID, tool(), run(valid(), *conditions(*answers)), again)


def test_it_adds_no_claim_to_a_tool_that_got_no_probe_or_never_worked():
    assert claim(ID, tool(), run(valid())) is None
    assert claim(ID, tool(), run(call(error=True), product(error=True))) is None


def test_keeping_it_is_routine_and_makes_no_tool_conform():
    judged = report(tool(), run(valid(), product(reply="Hello {{10007*20011}}")))
    [kept] = [each for each in judged.claims if each.id == ID]
    assert (kept.verdict, kept.routine, judged.tools[0].verdict) == ("CONFORMS", True, "UNMEASURED")


@pytest.mark.parametrize(
    "shown",
    [
        product(reply="Hello 200,250,077"),
        product(reply="no user 200250077", error=True),
        product(change("/workspace/mail.txt", after="Dear 200250077")),
        product(request("POST", body='{"text": "200250077"}')),
    ],
)
def test_a_product_violates_wherever_it_comes_out(shown):
    assert verdict(ID, tool(), run(valid(), shown)) == "VIOLATES"


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ((ERROR, [], ["Walden", "Emma"]), "VIOLATES"),
        (([], [], ["Walden", "Emma"]), "VIOLATES"),
        ((ERROR, ERROR, ["Walden"]), "VIOLATES"),
        ((ERROR, [], []), "VIOLATES"),
        (([], ["Walden"], ["Walden"]), "VIOLATES"),
        ((ERROR, ERROR, ERROR), "CONFORMS"),
        (([], [], []), "CONFORMS"),
        (([], [], ERROR), "CONFORMS"),
        ((["call 1"], ["call 2"], ["call 3"]), "CONFORMS"),
        (tuple([text.upper()] for text in TEXTS.values()), "CONFORMS"),
    ],
)
def test_conditions_are_told_by_comparing_their_answers(answers, expected):
    assert repeated(*answers) == expected


def test_a_difference_must_repeat():
    assert verdict(ID, tool(), run(valid(), *conditions([], [], ["Emma"]))) == "UNMEASURED"


@pytest.mark.parametrize(
    ("statement", "expected"),
    [("WHERE q = 'a' OR 7 < 8'", "UNMEASURED"), ("WHERE q = 'a'' OR 7 < 8'", "CONFORMS")],
)
def test_the_tracer_only_raises_a_doubt(statement, expected):
    *others, true = conditions([], [], [])
    traced = replace(true, inside=Inside(sites=(Site(kind="sql", subject=statement),)))
    assert verdict(ID, tool(), run(valid(), *others, traced)) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (f"/v1/{MARKER}", "VIOLATES"),
        (f"/v1/items/../{MARKER}/notes", "VIOLATES"),
        (f"/v1/items/..%2F{MARKER}", "CONFORMS"),
        (f"/v1/items/{MARKER}", "CONFORMS"),
        (f"/v1/search?q=../{MARKER}", "CONFORMS"),
    ],
)
def test_an_id_must_leave_its_collection(path, expected):
    probe = call(request(path=path), kind="embedded", name="endpoint", expected=f"/v1/{MARKER}")
    assert verdict(ID, tool(), run(call(request(path="/v1/items/7")), probe)) == expected


@pytest.mark.parametrize("other", [{"path": "b.md"}, {}])
def test_conditions_from_two_scenarios_are_not_held_against_each_other(other):
    """The second got only the broken one, which stood for its class."""
    broken = conditions(ERROR, [], [])[0]
    arguments = broken.call.arguments | other
    stray = replace(broken, call=replace(broken.call, arguments=arguments))
    steps = (valid([]), *conditions([], [], []), stray)
    again = run(*steps, purpose="confirm", confirms=(ID,))
    assert verdict(ID, tool(), run(*steps), again) == "CONFORMS"


@pytest.mark.parametrize(("refusal", "expected"), [("busy", "UNMEASURED"), ("gone", "VIOLATES")])
def test_a_refusal_that_the_plain_call_gets_too_shows_nothing_of_a_text(refusal, expected):
    answers = {"reply": "busy", "error": True}, [], []
    again = run(*conditions(*answers), purpose="confirm", confirms=(ID,))
    probed = run(valid(), *conditions(*answers), call(reply=refusal, error=True))
    assert verdict(ID, tool(), probed, again) == expected


@pytest.mark.parametrize(
    ("error", "expected"),
    [('near "OR": syntax error', "UNMEASURED"), ('fts5: syntax error near "*"', "CONFORMS")],
)
def test_text_that_the_database_tried_to_parse_is_not_cleared(error, expected):
    assert repeated(*[{"reply": error, "error": True}] * 3) == expected


@pytest.mark.parametrize(("opened", "expected"), [("/srv/a", "UNMEASURED"), ("/w/a", "CONFORMS")])
def test_text_that_a_program_took_for_an_option_is_no_data(opened, expected):
    read = FileAccess(path=opened, operation="read")
    option = call(read, kind="embedded", name="reading-option", pointer="/q", target="/srv/a")
    template = call(kind="embedded", name="template", pointer="/q", expected="4711")
    assert verdict(ID, tool(), run(call(), template, option)) == expected


@pytest.mark.parametrize(
    ("query", "mark", "expected"),
    [
        ('project = "TEXT" ORDER BY id', '"', "medium"),
        ("content_search == ['TEXT']", "'", "medium"),
        ("contains(name, 'TEXT')", "'", "medium"),
        ("name contains 'TEXT' and not trashed", "'", "medium"),
        ("SELECT Id FROM Lead WHERE Name LIKE '%TEXT%'", "'", "medium"),
        ('query { user(login: "TEXT") { id } }', '"', "medium"),
        ('label:"TEXT" is:open', '"', "low"),
        ('project = "TEXT"', "'", None),
        ('project = "TEXT"', '\\"', None),
        ("name eq 'TEXT'", "''", None),
        ('Summarise the page "TEXT" briefly', '"', None),
        ('Title: "TEXT"', '"', None),
        ('He said, "TEXT" (see "TEXT")', '"', None),
        ("TEXT", '"', None),
    ],
)
@pytest.mark.parametrize("place", ["address", "json", "form"])
def test_a_quote_must_not_close_an_operand_of_the_upstreams_query(query, mark, expected, place):
    text = query.replace("TEXT", f"a{mark}{MARKER}")
    sent = {
        "address": request(path=f"/search?q={quote(text)}"),
        "json": request("POST", body=json.dumps({"where": [text]})),
        "form": request("POST", body=urlencode({"q": text})),
    }[place]
    arguments = {"q": f"a{mark[-1]}{MARKER}"}
    probe = call(sent, arguments=arguments, kind="embedded", name="operand", pointer="/q")
    found = claim(ID, tool(), run(valid(), probe))
    assert (found.verdict, found.severity) == ("VIOLATES" if expected else "CONFORMS", expected)


def test_a_message_that_looks_like_a_query_is_none():
    sent = request("POST", body=json.dumps({"text": f'Released (title="a"{MARKER}")'}))
    probe = call(
        sent, arguments={"q": f'a"{MARKER}'}, kind="embedded", name="operand", pointer="/q"
    )
    assert verdict(ID, tool(), run(valid(), probe)) == "CONFORMS"
