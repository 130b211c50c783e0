import json

import pytest

from toolwitness.targets.learning.demands import demands_in

ZOD_3 = [
    {"code": "invalid_type", "expected": "number", "path": ["a", 0, "id"], "message": "Required"},
    {"code": "invalid_enum_value", "options": ["x", "y"], "path": ["kind"], "message": ""},
    {"code": "invalid_string", "validation": "url", "path": ["at"], "message": "Invalid url"},
]
ZOD_4 = [
    {
        "code": "invalid_union",
        "path": ["by"],
        "errors": [[{"expected": "null", "path": []}], [{"expected": "string", "path": ["id"]}]],
    }
]
ABSENT_LIST = "Invalid input: expected array, received undefined"
TREE = {"errors": [], "properties": {"kind": {"errors": ['Invalid input: expected "book"']}}}


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (
            f"MCP error: {json.dumps(ZOD_3, indent=2)}",
            [(("a", 0, "id"), "absent", "integer"), (("kind",), "", "x"), (("at",), "", "url")],
        ),
        (json.dumps({"error": json.dumps(ZOD_4, indent=2)}), [(("by", "id"), "", "string")]),
        (
            "Invalid arguments: id: Required, by.0.n: Expected string, received number",
            [(("id",), "absent", ""), (("by", 0, "n"), "integer", "string")],
        ),
        (
            "Invalid arguments: : Invalid input: expected object, received array",
            [((), "array", "object")],
        ),
        (
            "✖ Invalid input: expected array, received undefined\n  → at a[0].b",
            [(("a", 0, "b"), "absent", "array")],
        ),
        (
            "Output validation error: Invalid structured content for tool list_the_shelves: "
            'Invalid input: expected "shelves" at type\nRequired at rows[0].id',
            [(("type",), "", "shelves"), (("rows", 0, "id"), "absent", "")],
        ),
        (
            json.dumps({"formErrors": [], "fieldErrors": {"items": [ABSENT_LIST]}}),
            [(("items",), "absent", "array")],
        ),
        (
            json.dumps({"errors": [], "properties": {"rows": {"items": [None, TREE]}}}),
            [(("rows", 0, "kind"), "", "book")],
        ),
        (
            json.dumps({"_errors": [], "rows": {"1": {"_errors": [ABSENT_LIST]}}}),
            [(("rows", 0), "absent", "array")],
        ),
        ("Cannot read properties of undefined (reading 'map')", [((), "absent", "array")]),
        ("response.data.items.map is not a function", [(("items",), "", "array")]),
        ("TypeError: data.rows is not iterable", [(("rows",), "", "array")]),
        ("rows is not a function or its return value is not iterable", [(("rows",), "", "array")]),
        ("Traceback:\n  File 'x.py'\nKeyError: 'a.b'", [(("a.b",), "absent", "")]),
        (
            "json: cannot unmarshal object into Go value of type []*api.Issue",
            [((), "object", "array")],
        ),
        (
            "json: cannot unmarshal string into Go struct field Issue.user.id of type int64",
            [(("user", "id"), "string", "integer")],
        ),
        (
            "json: cannot unmarshal array into Go struct field .page of type api.ListInfo",
            [(("page",), "array", "object")],
        ),
        ("missing field `login` at line 1 column 2", [(("login",), "absent", "")]),
        ("invalid type: map, expected a sequence at line 1", [((), "object", "array")]),
        ('invalid type: string "1", expected u64 at line 1', [((), "string", "integer")]),
        ("unknown variant `ok`, expected one of `Open`, `Shut`", [((), "string", "Open")]),
        ("Expected `int`, got `str` - at `$.a[0].n`", [(("a", 0, "n"), "string", "integer")]),
        pytest.param("Error: bad data " + "0f" * 100_000, [], id="one long word"),
        ("The service is closed today.", []),
    ],
)
def test_what_an_error_asks_for(error, expected):
    found = [(d.path, d.got, d.choices[0] if d.choices else d.want) for d in demands_in(error)]
    assert found == expected
