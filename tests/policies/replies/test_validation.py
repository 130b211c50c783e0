import socket

import pytest

from toolwitness_policies.validation import forbids_something, schema_errors

DRAFT_7 = "http://json-schema.org/draft-07/schema#"
SLOW = "^(a|a)*\\1$"


def test_errors_name_the_place():
    schema = {"properties": {"a": {"items": {"maximum": 3}}}}
    assert schema_errors(schema, {"a": [1]}) == []
    assert schema_errors(schema, {"a": [1, 4]}) == ["/a/1: 4 is greater than the maximum of 3"]


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"items": [{"type": "string"}]}, ["a", 1], [1]),
        ({"prefixItems": [{"type": "string"}]}, ["a", 1], [1]),
        ({"minimum": 5, "exclusiveMinimum": True}, 6, 5),
        ({"multipleOf": 0.01}, 19.99, 19.995),
        ({"type": "string", "nullable": True}, None, 1),
        ({"type": "string", "description": None, "examples": "a"}, "a", 1),
        ({"pattern": "^\\p{L}+$"}, "é", "1"),
        ({"patternProperties": {"^x": {}}, "additionalProperties": False}, {"x1": 1}, {"y": 1}),
    ],
)
def test_dialects_and_common_slips(schema, good, bad):
    assert schema_errors(schema, good) == []
    assert schema_errors(schema, bad)


def doubling(levels):
    definitions = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(levels)}
    return {"$defs": {**definitions, f"d{levels}": {}}, "$ref": "#/$defs/d0"}


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "text"},
        {"$ref": "#"},
        {"$ref": "#/nowhere"},
        {"pattern": "("},
        {"pattern": "((a{999}){999}){999}"},
        {"pattern": SLOW},
        {"allOf": [{"$schema": DRAFT_7, "pattern": SLOW}]},
        pytest.param(doubling(60), marks=pytest.mark.slow),
        "text",
    ],
)
def test_a_schema_that_cannot_be_used(schema):
    assert schema_errors(schema, "a" * 60 + "!") is None


def test_a_remote_reference_is_not_fetched():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        schema = {"$ref": f"http://127.0.0.1:{listener.getsockname()[1]}/schema"}
        assert schema_errors(schema, 1) is None
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    ("schema", "forbids"),
    [
        ({"type": "object"}, False),
        ({"type": "object", "properties": {"type": {"title": "any"}}, "required": []}, False),
        ({"type": "object", "$defs": {"a": {"type": "string"}, "b": {"$ref": "#/$defs/a"}}}, False),
        (None, False),
        ({"type": "object", "properties": {"a": {"minimum": 0}}}, True),
        ({"type": "object", "additionalProperties": False}, True),
        ({"$ref": "#/$defs/a", "$defs": {"a": {"required": ["x"]}}}, True),
    ],
)
def test_whether_a_schema_forbids_anything(schema, forbids):
    assert forbids_something(schema) is forbids
