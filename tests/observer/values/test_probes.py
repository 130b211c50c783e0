import pytest

from toolwitness.values.invalid import invalid_probes
from toolwitness.values.reader import Reader
from toolwitness.values.values import Advisor, Builder, NoValue
from toolwitness_policies.pointer import get_at, with_value, without
from toolwitness_policies.validation import schema_errors


def holding(schema):
    return {"type": "object", "properties": {"a": schema}, "required": ["a"]}


def build(schema):
    return Builder(Reader(schema), Advisor(0)).arguments()


def probed(schema, value):
    probes = list(invalid_probes(holding(schema), {"a": value}, seed=0))
    return [(probe.name, call["a"], probe.lenient) for call, probe in probes if "a" in call]


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "pattern": r"^(?=.*\d)(?=.*[A-Z]).{8,}$"},
        {"type": "string", "pattern": r"^(?<year>\d{4})-\p{L}+$", "minLength": 12},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 0.5},
        {"type": "integer", "minimum": 7, "multipleOf": 5, "not": {"const": 10}},
        {"type": "array", "prefixItems": [{"const": 1}, {"type": "null"}], "items": False},
        {"type": "array", "items": {"enum": [1, 2, 3]}, "uniqueItems": True, "minItems": 3},
        {"type": "array", "items": {"type": "integer"}, "contains": {"minimum": 50}},
        {"type": "object", "minProperties": 2, "propertyNames": {"pattern": "^[a-z]+$"}},
        {"oneOf": [{"required": ["x"]}, {"required": ["y"]}]},
        {"allOf": [{"type": "number", "minimum": 5}, {"type": "integer", "maximum": 5}]},
        {"required": ["x"], "dependentRequired": {"x": ["y"], "y": ["z"]}},
        {"required": ["k"], "if": {"properties": {"k": {"const": 1}}}, "then": {"required": ["n"]}},
        {"anyOf": [{"$ref": "#"}, {"type": "boolean"}]},
    ],
)
def test_valid_values(schema):
    assert schema_errors(holding(schema), build(holding(schema))) == []


@pytest.mark.parametrize(
    "schema",
    [
        False,
        {"$ref": "#"},
        {"type": "integer", "minimum": 2, "maximum": 1},
        {"type": "string", "minLength": 10**12},
        {"type": "array", "minItems": 10**9},
        {"required": [f"p{n}" for n in range(5000)]},
    ],
)
def test_a_schema_without_a_value_of_a_sane_size(schema):
    with pytest.raises(NoValue):
        build(holding(schema))


def test_an_integer_with_bounds():
    found = probed({"type": "integer", "minimum": 1, "maximum": 100}, 3)
    strict = [value for _, value, lenient in found if not lenient]
    assert strict[:4] == ["5x", 5000, 101, 0]
    assert None in strict
    assert [value for _, value, lenient in found if lenient] == ["3", True]


def test_a_decimal_step_past_a_bound_is_exact():
    found = probed({"type": "number", "multipleOf": 0.01, "maximum": 19.99}, 1)
    assert [value for name, value, _ in found if name == "maximum"] == [999.5, 20]


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "number", "multipleOf": 1e-320, "maximum": 100},
        {"type": "integer", "default": 10**400},
    ],
)
def test_extreme_numbers_still_give_probes(schema):
    probes = invalid_probes(holding(schema), build(holding(schema)), seed=0)
    assert "required" in {probe.name for _, probe in probes}


def test_the_leniency_of_the_sdks_is_marked():
    assert ("type", 12345, True) in probed({"type": "string", "format": "date"}, "2024-01-15")
    assert ("type", "yes", True) in probed({"type": "boolean"}, False)
    assert ("type", "[1]", True) in probed({"type": "array"}, [1])
    closed = {"type": "object", "additionalProperties": False}
    assert [(p.name, p.lenient) for _, p in invalid_probes(closed, {}, seed=0)] == [
        ("additionalProperties", True)
    ]


def test_nothing_that_another_branch_allows_is_a_probe():
    either = {"anyOf": [{"type": "integer", "maximum": 5}, {"type": "string"}, {"type": "null"}]}
    assert [value for _, value, _ in probed(either, 1)] == [250, 6, 1.5, True]
    assert None not in [value for _, value, _ in probed({"type": "string", "nullable": True}, "")]


def test_an_absent_nested_parameter_is_probed_with_a_marker():
    schema = {"properties": {"a": {"items": {"properties": {"b": {"enum": ["x"]}}}}}}
    [(call, probe)] = invalid_probes(schema, {}, seed=0)
    assert call == {"a": [{"b": probe.marker}]}
    assert probe.pointer == "/a/0/b"
    assert probe.intent == f'a[0].b is "{probe.marker}", not one of ["x"]'


def test_every_bound_of_a_wide_schema_is_probed():
    bounded = {"type": "integer", "maximum": 9}
    schema = {"type": "object", "properties": {f"p{n}": bounded for n in range(60)}}
    probes = invalid_probes(schema, {}, seed=0)
    assert len({probe.pointer for _, probe in probes if probe.name == "maximum"}) == 60


def test_a_schema_that_holds_itself_is_entered_once():
    node = {"properties": {"size": {"type": "integer", "maximum": 9}, "next": {"$ref": "#"}}}
    probes = invalid_probes(node, {}, seed=0)
    assert {p.pointer for _, p in probes if p.name == "maximum"} == {"/size", "/next/size"}


@pytest.mark.parametrize("schema", [{"$ref": "https://a.test/s"}, {"type": 7}, {"pattern": "("}])
def test_an_unusable_schema_gives_no_probes(schema):
    assert not list(invalid_probes(holding(schema), {"a": "x"}, seed=0))


def test_pointers_leave_the_original_alone():
    original = {"a/b": [{"c": 1}]}
    assert get_at(original, "/a~1b/0/c") == 1
    assert with_value(original, "/a~1b/1", 2) == {"a/b": [{"c": 1}, 2]}
    assert without(original, "/a~1b/0/c") == {"a/b": [{}]}
    assert original == {"a/b": [{"c": 1}]}
