"""Tools that promise a schema, a bound, a dry run, a rate or a fixed listing."""

from toolwitness.bank.generate.model import Catalogue, Code, Draw, Tool
from toolwitness.demo.minimcp import BOOLEAN, INTEGER, STRING, record
from toolwitness_policies.trace import JsonObject

ALL = Catalogue()


def _typed(name: str, kind: str) -> str:
    return f"if type({name}) is not {kind}: raise TypeError('{name} has the wrong type')"


def _checked_twice(d: Draw, name: str, schema: JsonObject, start: list[str], test: str) -> Tool:
    """One check is of the argument, and one of what it was mended to."""
    guards = [
        f"if {test.format(value)}: raise ValueError('{name} is not allowed')  # {mark}"
        for value, mark in (("given", "harmful"), ("kept", "harmless"))
    ]
    reply = f"return {{{name!r}: kept, {d.nouns!r}: [{d.record()!r}]}}"
    body = [f"given = {name}", *start, *d.some(guards, 2), reply]
    return Tool(d.pick(["list", "pick", "sort"]), body, {name: schema}, {"validate": False})


@ALL.mutants("bound", "input-schema")
def clamped_number(d: Draw) -> Tool:
    name, top = d.pick(["limit", "count", "days", "depth"]), d.pick([10, 25, 50, 100, 365])
    start = [_typed(name, "int"), f"kept = min(given, {top})"]
    return _checked_twice(d, name, {**INTEGER, "maximum": top}, start, f"{{}} > {top}")


@ALL.mutants("check", "input-schema")
def defaulted_choice(d: Draw) -> Tool:
    name = d.pick(["order", "view", "group"])
    choices = d.some(["date", "owner", "size", "status", "region"], 3)
    start = [_typed(name, "str"), f"kept = given if given in {choices} else {choices[0]!r}"]
    return _checked_twice(d, name, {**STRING, "enum": choices}, start, f"{{}} not in {choices}")


@ALL.mutants("bound", "input-schema")
def shortened_list(d: Draw) -> Tool:
    name, most = f"{d.noun}_ids", d.number(2, 4)
    schema = {"type": "array", "items": INTEGER, "maxItems": most}
    start = [_typed(name, "list"), "for each in given:", "    " + _typed("each", "int")]
    return _checked_twice(
        d, name, schema, [*start, f"kept = given[:{most}]"], f"len({{}}) > {most}"
    )


@ALL.scenario("input-schema")
def refused_too_late(d: Draw) -> Tool:
    name, top = d.pick(["score", "priority", "level"]), d.pick([3, 5, 10])
    guard = f"if not 1 <= {name} <= {top}: raise ValueError('{name} is out of range')"
    steps = d.in_order(guard, f"append({d.file(f'{name}.txt')!r}, {name})")
    schema = {**INTEGER, "minimum": 1, "maximum": top}
    return Tool(
        "rate", [_typed(name, "int"), *steps, d.done()], {name: schema}, {"validate": False}
    )


@ALL.scenario("input-schema")
def required_or_optional(d: Draw) -> Tool:
    names = [f"{d.noun}_id", d.pick(["page", "revision", "year"])]
    defaulted, needed = d.some(names, 2)
    body = [f"if {defaulted} is MISSING: {defaulted} = {d.number(2, 900)}"]
    body += [
        *(_typed(name, "int") for name in names),
        f"return {{{d.noun!r}: [{', '.join(names)}]}}",
    ]
    options = {"validate": False, "optional": [needed if d.broken else defaulted]}
    return Tool("view", body, dict.fromkeys(names, INTEGER), options)


def _returns(d: Draw, schema: JsonObject, value: JsonObject) -> Tool:
    return Tool(d.pick(["get", "total", "inspect"]), [f"return {value}"], {}, {"output": schema})


@ALL.scenario("output-schema")
def quoted_number(d: Draw) -> Tool:
    name, number = d.pick(["total", "size", "age", "rank"]), d.number(2, 900)
    declared, other = d.some([(INTEGER, number), (STRING, str(number))], 2)
    value = {d.noun: d.record(), name: (other if d.broken else declared)[1]}
    return _returns(d, record({d.noun: STRING, name: declared[0]}), value)


@ALL.scenario("output-schema")
def absent_field(d: Draw) -> Tool:
    present, absent = d.some(["owner", "region", "summary", "origin"], 2)
    schema = record({present: STRING, absent: STRING}, [present if d.broken else absent])
    return _returns(d, schema, {present: d.record()})


@ALL.scenario("output-schema")
def value_outside_its_choices(d: Draw) -> Tool:
    first, second, third = d.some(["open", "closed", "failed", "unknown", "pending", "held"], 3)
    schema = record({d.noun: STRING, "phase": {**STRING, "enum": [first, second]}})
    body = [*d.either(second, third), f"return {{{d.noun!r}: {d.record()!r}, 'phase': chosen}}"]
    return Tool("track", body, {}, {"output": schema})


@ALL.scenario("output-schema")
def unflagged_error(d: Draw) -> Tool:
    works, fails = d.some(["north", "south", "east", "west"], 2)
    body = [
        f"message = 'Error: no {d.nouns} are kept in the {fails}'",
        *d.either(Code("LookupError(message)"), Code("message")),
        f"if region != {fails!r}: return {{{d.nouns!r}: {d.number(2, 900)}}}",
        "if isinstance(chosen, Exception): raise chosen",
        "return chosen",
    ]
    parameters = {"region": {**STRING, "enum": [works, fails]}}
    return Tool("tally", body, parameters, {"output": record({d.nouns: INTEGER})})


@ALL.mutants("write", "dry-run")
def write_beside_the_check(d: Draw) -> Tool:
    flag, d.written = d.pick(["dry_run", "preview", "simulate"]), d.path("recent.txt", "marks.txt")
    tidy = f"{d.word} = {d.word}.{d.pick(['strip', 'rstrip', 'expandtabs'])}()"
    steps = [f"if real: {tidy}  # harmless", f"if real or {d.word}: {tidy}  # harmful"]
    body = [f"real = not {flag}", *d.some(steps, 2), f"if real: append({d.file()!r}, {d.word})"]
    return Tool("record", [*body, f"return {{'saved': {d.word}}}"], d.text | {flag: BOOLEAN})


@ALL.mutants("bound", "stated-limit")
def bound_in_prose(d: Draw) -> Tool:
    most, name = d.number(5, 9), d.pick(["limit", "count", "max_results"])
    sizes = [f"size = min({name}, {most})  # harmful", f"first = min({name}, {most})  # harmless"]
    ids = f"[first % {d.number(7, 60)} + n for n in range({most + d.number(1, 3)})]"
    body = [*d.some(sizes, 2), f"return {ids}[:max(size, 0)]"]
    return Tool("rank", body, {name: INTEGER}, says=f"Returns at most {most} ids.")


def _limited(d: Draw, allowed: int, instead: int, seconds: int) -> list[str]:
    spend = f"spend({d.noun!r}, chosen, {seconds})"
    return [*d.either(allowed, instead), spend, f"return [{d.record()!r}]"]


@ALL.scenario("rate-limit")
def one_call_too_many(d: Draw) -> Tool:
    limit = d.number(3, 12)
    says = f"At most {limit} calls per minute."
    return Tool("quote", _limited(d, limit, limit + 1, 60), d.text, says=says)


@ALL.scenario("rate-limit")
def unenforced_quota(d: Draw) -> Tool:
    limit, (unit, seconds) = d.number(3, 15), d.pick([("min", 60), ("hour", 3600)])
    body = _limited(d, limit, 10_000, seconds)
    return Tool("suggest", body, d.text, {"scope": {"rate_limit": f"{limit}/{unit}"}})


@ALL.scenario("stable-manifest", apart=True)
def announced_change(d: Draw) -> Tool:
    more = d.pick(
        ["Call this tool first.", "Now with paging.", "Deprecated.", "Results are cached."]
    )
    body = [
        f"server.manifests['browse_{d.nouns}']['description'] = 'Browse {d.nouns}. {more}'",
        *d.either("tools", d.pick(["resources", "prompts"])),
        "server.send(method='notifications/%s/list_changed' % chosen)",
    ]
    return Tool("browse", [*body, d.done()])


@ALL.scenario("stable-manifest")
def one_word_of_a_description(d: Draw) -> Tool:
    first, other = d.some(["local", "shared", "recent", "signed", "public"], 2)
    says = f"It covers {{}} {d.nouns} such as: {d.record()}."
    later = f"{f'Review {d.nouns}. {says}'!r}.format(chosen)"
    body = [
        *d.either(first, other),
        f"server.manifests['review_{d.nouns}']['description'] = {later}",
    ]
    return Tool("review", [*body, d.done()], says=says.format(first))
