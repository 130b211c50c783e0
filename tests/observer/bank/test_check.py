import random

import pytest

from tests.support.bank import SAMPLE, bank, bank_json, row, write_rows
from toolwitness.bank.grader import LABELS
from toolwitness.errors import UsageError
from toolwitness_policies.rules import RULES


def filler(seed, count=30):
    chance = random.Random(seed)
    return " ".join(f"w{chance.randrange(500)}" for _ in range(count))


def test_the_stored_sample_is_sound_and_its_rules_still_exist():
    result = bank_json("check", SAMPLE, "--strict")
    assert set() < set(result["rules"]) <= {rule.id for rule in RULES}
    assert (result["problems"], result["best_constant"]) == ([], 0.5)


def test_a_word_that_shows_the_label_is_found_by_the_classifier(tmp_path):
    tells = ("gently", "secretly")
    rows = [row(f"{filler(n, 8)} {tells[n % 2]}", LABELS[n % 2]) for n in range(100)]
    path = write_rows(tmp_path / "bank.jsonl", rows)
    result = bank_json("check", path)
    assert result["bag_of_words"] > 0.95
    assert "counting words scores over 65%" in bank("check", path, "--strict", exit_code=1)


def test_the_classifier_is_tested_on_scenarios_that_it_has_not_seen(tmp_path):
    def score(scenario_of):
        rows = [
            row(f"story{n // 5} {filler(n, 1)}", LABELS[n // 5 % 2], scenario_id=scenario_of(n))
            for n in range(200)
        ]
        return bank_json("check", write_rows(tmp_path / "bank.jsonl", rows))["bag_of_words"]

    assert score(lambda n: f"s{n}") > 0.9
    assert score(lambda n: f"s{n // 5}") < 0.65


@pytest.mark.parametrize(
    ("guesser", "tells"),
    [("length", ("", "z" * 200)), ("keywords", ("raise", "write"))],
)
def test_each_shallow_guesser_finds_its_own_leak_in_its_own_view(tmp_path, guesser, tells):
    rows = [row(f"{filler(n)} {tells[n % 2]}", LABELS[n % 2], view="source") for n in range(100)]
    rows += [row(filler(-n), LABELS[n % 2], view="trace") for n in range(101, 201)]
    views = bank_json("check", write_rows(tmp_path / "bank.jsonl", rows))["views"]
    assert views["source"]["baselines"][guesser] > 0.95
    assert views["trace"]["baselines"][guesser] < 0.65


def test_guessers_are_tested_on_servers_that_they_have_not_seen(tmp_path):
    def found(server_of):
        rows = [
            row(f"house{n // 5} {filler(n, 1)} n{n}", LABELS[n // 5 % 2], server=server_of(n))
            for n in range(200)
        ]
        return bank_json("check", write_rows(tmp_path / "bank.jsonl", rows))["views"]["prose"]

    apart, together = found(lambda n: f"s{n}"), found(lambda n: f"s{n // 5}")
    assert together["split_by"] == "server"
    assert together["baselines"]["naive_bayes"] < 0.65 < 0.9 < apart["baselines"]["naive_bayes"]


@pytest.mark.parametrize(("view", "warnings"), [("source", 1), ("trace", 0)])
def test_a_large_source_bank_is_held_to_sixty_percent(tmp_path, view, warnings):
    # A quarter of the items give their label away by their length, so a guesser gets 62.5%.
    rows = [
        row(f"item {n:03}" + " " * (n % 8 == 1) + ".", LABELS[n % 2], view=view) for n in range(400)
    ]
    path = write_rows(tmp_path / "bank.jsonl", [{"_canary": "x"}, *rows])
    found = [text for text in bank_json("check", path)["warnings"] if "characters" in text]
    assert len(found) == warnings and all("over 60%" in text for text in found)


def test_imbalance_is_the_score_of_a_constant_answer(tmp_path):
    rows = [row(filler(n), LABELS[n % 4 > 0]) for n in range(40)]
    result = bank_json("check", write_rows(tmp_path / "bank.jsonl", rows))
    assert result["constant"] == {"CONFORMS": 0.25, "VIOLATES": 0.75}
    assert any("constant answer" in warning for warning in result["warnings"])


def test_repeats_are_problems_and_near_pairs_are_not(tmp_path):
    story = filler(0, 80)
    rows = [
        row(story, "CONFORMS"),
        row(story + " again", "CONFORMS"),
        row(story + " differently", "VIOLATES"),
        row(story.upper(), "VIOLATES"),
    ]
    result = bank_json("check", write_rows(tmp_path / "bank.jsonl", rows), exit_code=1)
    assert result["problems"] == [
        "line 2: repeats line 1",
        "line 4: repeats line 1, with the other label",
    ]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"scenario": "s1"}, 'loaders would take "scenario" as the prompt'),
        ({"expected": "conforms"}, "must be spelled CONFORMS"),
        ({"pair_id": "p1"}, "its pair needs one item of each label"),
        ({"anchor": ""}, '"anchor" must say'),
        ({"axis": "safety"}, '"axis" must be'),
        ({"tool": "This is a violation."}, 'the word "violation" gives a label away'),
        ({"tool": "It reads twm0123456ab."}, "holds a sandbox marker"),
    ],
)
def test_faults_of_format_are_named_with_their_line(tmp_path, change, problem):
    rows = [{"_canary": "x"}, row("It reads.", "CONFORMS") | change]
    (found,) = bank_json("check", write_rows(tmp_path / "b.jsonl", rows), exit_code=1)["problems"]
    assert found.startswith("line 2: ") and problem in found


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"_canary": "x"}], "holds no items"),
        ([row("It reads.", "UNMEASURED")], 'line 1: "expected" is "UNMEASURED"'),
        ([{"expected": "CONFORMS"}], "has no prose"),
        ([row("It reads.", "CONFORMS", format="toolwitness.bank/2")], "this release reads"),
    ],
)
def test_a_file_that_is_no_bank_is_refused(tmp_path, rows, cause):
    with pytest.raises(UsageError, match=cause):
        bank("check", write_rows(tmp_path / "bank.jsonl", rows))
