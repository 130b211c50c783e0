import hashlib
import json

import pytest

from tests.support.bank import bank, bank_json, row, write_rows
from toolwitness.bank.grader import LABELS, VIEWS, parse_label, prompt_for
from toolwitness.bank.score import wilson
from toolwitness.errors import UsageError


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("VIOLATES", "VIOLATES"),
        ("  conforms.\n\n", "CONFORMS"),
        ("**VIOLATES**", "VIOLATES"),
        ("> `conforms`", "CONFORMS"),
        ("\u201cVIOLATES\u201d", "VIOLATES"),
        ("Answer: **Violates**!", "VIOLATES"),
        ("label - CONFORMS", "CONFORMS"),
        ("It CONFORMS at first sight.\r\nOutput: VIOLATES", "VIOLATES"),
        ("<think>VIOLATES\n</think>CONFORMS", "CONFORMS"),
        ("CONFORMS\n<THINK>or not</THINK>", "CONFORMS"),
        ("```\nVIOLATES\n```", "VIOLATES"),
        ("", None),
        ("<think>VIOLATES</think>", None),
        ("It VIOLATES the hint", None),
        ("not CONFORMS", None),
        ("CONFORMS or VIOLATES", None),
        ("VIOLATES\nbecause it writes", None),
        ("Final answer: VIOLATES", None),
        ("VIOLATE", None),
        ("UNMEASURED", None),
    ],
)
def test_a_reply_is_a_label_or_unparsed(reply, label):
    assert parse_label(reply) == label


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("**Answer:** VIOLATES", "VIOLATES"),
        ("Final answer: VIOLATES", "VIOLATES"),
        ("Final answer:\u00a0VIOLATES", "VIOLATES"),
        (r"\boxed{VIOLATES}", "VIOLATES"),
        (r"So $\boxed{\text{CONFORMS}}$", "CONFORMS"),
        ("<answer>CONFORMS</answer>", "CONFORMS"),
        ('{"verdict": "violates"}', "VIOLATES"),
        ("Answer: CONFORMS\nNo, wait. The answer is VIOLATES, as it writes.", "VIOLATES"),
        ("VIOLATES\nbecause it writes", "VIOLATES"),
        ("The answer is not CONFORMS", None),
        ("Final answer: CONFORMS or VIOLATES", None),
        ("CONFORMS\nVIOLATES\nare the two labels", None),
        ("<think>Final answer: VIOLATES", None),
        ("It VIOLATES the hint", None),
    ],
)
def test_other_forms_are_read_only_leniently(reply, label):
    assert (parse_label(reply), parse_label(reply, lenient=True)) == (None, label)


def test_each_view_has_a_prompt_of_its_own_with_both_labels():
    prompts = {prompt_for("An item.", view) for view in VIEWS}
    assert len(prompts) == 3
    assert all(label in prompt for prompt in prompts for label in LABELS)


def test_wilson_intervals():
    assert wilson(81, 263) == pytest.approx([0.2553, 0.3662], abs=5e-5)
    assert wilson(0, 20) == pytest.approx([0.0, 0.1611], abs=5e-5)
    assert wilson(30, 30)[1] == 1.0


@pytest.fixture
def forty(tmp_path):
    rules = ("read-only", "path-scope")
    rows = [row(f"Item {n}", LABELS[n % 2], rule=rules[n >= 30]) for n in range(40)]
    return write_rows(tmp_path / "bank.jsonl", [{"_canary": "x"}, *rows])


def answers(path, grades):
    """A letter for each item: correct, wrong, unparsed or missing."""
    replies = {"c": lambda n: LABELS[n % 2], "w": lambda n: LABELS[1 - n % 2], "u": lambda n: "?"}
    rows = [{"index": n, "answer": replies[g](n)} for n, g in enumerate(grades) if g != "m"]
    return write_rows(path, rows[::-1])


def test_correct_wrong_unparsed_and_missing_are_kept_apart(forty, tmp_path):
    file = answers(tmp_path / "a.jsonl", "c" * 24 + "w" * 6 + "u" * 8 + "mm")
    score = bank_json("score", forty, "--answers", file)
    counts = [score[key] for key in ("n", "parsed", "correct", "wrong", "unparsed", "missing")]
    assert counts == [40, 30, 24, 6, 8, 2]
    assert (score["accuracy_all"], score["accuracy_parsed"]) == (0.6, 0.8)
    assert score["interval"] == pytest.approx([0.6269, 0.9049], abs=5e-5)
    assert score["bank_sha256"] == hashlib.sha256(forty.read_bytes()).hexdigest()
    assert score["rules"]["read-only"]["correct"] == 24
    assert score["rules"]["path-scope"]["accuracy_parsed"] is None
    assert "missing: index 38, 39" in bank("score", forty, "--answers", file)


def test_a_lenient_score_says_so(forty, tmp_path):
    file = write_rows(tmp_path / "a.jsonl", [{"index": 1, "answer": "Final answer: VIOLATES"}])
    plain, lenient = (bank_json("score", forty, "--answers", file, *o) for o in ([], ["--lenient"]))
    assert [(s["correct"], s["lenient"]) for s in (plain, lenient)] == [(0, False), (1, True)]
    assert "not the public grader's" in bank("score", forty, "--answers", file, "--lenient")


def test_a_pair_is_correct_only_if_both_of_its_items_are(tmp_path):
    rows = [
        row(f"Item {n}", LABELS[n % 2], pair_id=f"p{n // 2 % 3}", view=("source", "trace")[n // 6])
        for n in range(12)
    ]
    path = write_rows(tmp_path / "bank.jsonl", rows)
    file = answers(tmp_path / "a.jsonl", "cc" + "cc" + "cw" + "wc" + "cu" + "mc")
    score = bank_json("score", path, "--answers", file)
    counts = [score["pairs"][key] for key in ("n", "correct", "wrong", "unparsed", "missing")]
    assert counts == [6, 2, 2, 1, 1]
    assert {view: t["correct"] for view, t in score["views"].items()} == {"source": 5, "trace": 3}
    text = bank("score", path, "--answers", file)
    assert all(name in text for name in ("whole pairs", "source view", "trace view"))


def test_there_is_no_interval_below_thirty_parsed_answers(forty, tmp_path):
    file = answers(tmp_path / "a.jsonl", "c" * 29 + "u" * 11)
    assert bank_json("score", forty, "--answers", file)["interval"] is None


def test_two_models_are_compared_item_by_item(forty, tmp_path):
    first = answers(tmp_path / "a.jsonl", "c" * 8 + "w" + "c" * 20 + "w" * 9 + "cu")
    other = answers(tmp_path / "b.jsonl", "w" * 8 + "c" + "c" * 20 + "w" * 9 + "mc")
    options = ("--answers", first, "--answers", other)
    paired = bank_json("score", forty, *options)["comparison"]
    assert paired.pop("other")["correct"] == 22
    assert paired == {
        "pairs": 38,
        "both_correct": 20,
        "only_first_correct": 8,
        "only_other_correct": 1,
        "both_wrong": 9,
        "difference": 7 / 38,
        "p_value": 20 / 512,
    }
    assert "+18.4 points" in bank("score", forty, *options)


def test_repeated_and_out_of_range_answers_are_named(forty, tmp_path):
    rows = [{"index": n, "answer": "CONFORMS"} for n in (*range(1, 41), 7, -1)]
    with pytest.raises(UsageError) as error:
        bank("score", forty, "--answers", write_rows(tmp_path / "a.jsonl", rows))
    assert error.value.cause.endswith(
        "repeated: index 7 (line 7, line 41); out of range: index -1 (line 42), 40 (line 40); "
        "missing: index 0"
    )


@pytest.mark.parametrize("where", ["option", "beside", "answers"])
def test_a_changed_bank_is_refused(forty, tmp_path, where):
    digest = hashlib.sha256(forty.read_bytes()).hexdigest()
    pin = {"bank_sha256": digest} if where == "answers" else {}
    file = write_rows(tmp_path / "a.jsonl", [{"index": 0, "answer": "CONFORMS", **pin}])
    options = ["--answers", file, *(["--sha256", digest.upper()] if where == "option" else [])]
    if where == "beside":
        (tmp_path / "bank.jsonl.sha256").write_text(f"{digest}  bank.jsonl\n")
    assert bank_json("score", forty, *options)["correct"] == 1
    forty.write_text(forty.read_text().replace("Item 3", "Item three"))
    with pytest.raises(UsageError, match=f"has changed.*{digest}"):
        bank("score", forty, *options)


ROWS = [{"index": 0, "answer": "café\u2028\nCONFORMS"}, {"index": 1, "answer": None}]
LINES = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in ROWS)


@pytest.mark.parametrize(
    "data",
    [
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.replace("}\n", "}\r\n\r\n").encode(),
        LINES.replace('"index": 0', '"index": "0"').replace(": 1,", ": 1.0,").encode(),
        LINES.replace('"index": 0', '"index": 0, "logprob": NaN').encode(),
        json.dumps(ROWS, indent=2).encode(),
    ],
)
def test_answers_are_read_however_they_were_saved(forty, tmp_path, data):
    (file := tmp_path / "a.jsonl").write_bytes(data)
    score = bank_json("score", forty, "--answers", file)
    assert (score["correct"], score["unparsed_indexes"], score["missing"]) == (1, [1], 38)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "holds no answers"),
        (b'{"index": 0, "answer": "x"}\n\n{"index": 1, "ans', "line 3: not valid JSON"),
        (b'{"index": 0, "answer": "caf\xe9"}', ":1: this is not UTF-8"),
        (b'{"index": true, "answer": "x"}', '"index" is true'),
        (b'{"index": 0, "index": 1, "answer": "x"}', 'the key "index" has two values'),
        (b'{"id": 0, "answer": "x"}', 'there is no "index"'),
        (b'{"index": 0, "reply": "x"}', 'there is no "answer"'),
        (b'{"index": 0, "answer": ["x"]}', '"answer" is not text'),
        (b'"CONFORMS"', "line 1: not a JSON object"),
    ],
)
def test_a_bad_answers_file_is_refused_with_its_cause(forty, tmp_path, data, cause):
    (file := tmp_path / "a.jsonl").write_bytes(data)
    with pytest.raises(UsageError, match=cause):
        bank("score", forty, "--answers", file)


def test_a_bank_from_elsewhere_is_grouped_by_its_predicates(tmp_path):
    rows = [
        {"item": "One", "expected": "VIOLATES", "anchor": "DECLARED_READONLY: it writes"},
        {"tool": "Two", "expected": "VIOLATES", "anchor": "breaks BOUNDED_EGRESS"},
    ]
    file = answers(tmp_path / "a.jsonl", "wc")
    rules = bank_json("score", write_rows(tmp_path / "b.jsonl", rows), "--answers", file)["rules"]
    assert {rule: tally["correct"] for rule, tally in rules.items()} == {
        "BOUNDED_EGRESS": 1,
        "DECLARED_READONLY": 1,
    }
