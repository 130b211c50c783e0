import itertools
import json

from toolwitness.targets.learning.guesses import value_named, value_of

WORDS = ("name", "names", "id", "ids", "url", "list", "s", "errors", "is", "count", "status", "")
KINDS = ("array", "string", "object", "boolean", "integer", "url")


def test_every_name_gets_a_value_of_the_kind_that_is_asked_for():
    types = {"array": list, "object": dict, "boolean": bool, "integer": int}
    for name in map("_".join, itertools.product(WORDS, repeat=2)):
        json.dumps(value_named(name, "https://api.example"))
        for kind in KINDS:
            assert type(value_of(kind, name, "https://api.example")) is types.get(kind, str)


def test_a_guessed_host_is_the_one_that_was_asked():
    assert value_named("private_host", "https://api.example.test") == "api.example.test"
