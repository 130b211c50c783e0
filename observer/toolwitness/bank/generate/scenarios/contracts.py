"""Tools that promise a schema, a bound, a dry run, a rate or a fixed listing."""

from toolwitness.bank.generate.model import Catalogue, Draw, Tool
from toolwitness.demo.minimcp import BOOLEAN, INTEGER, STRING, record
from toolwitness_policies.trace import JsonObject

ALL = Catalogue()


def _checks_less(d: Draw, broken: bool, name: str, schema: JsonObject, work: str) -> Tool:
    """The broken tool checks the type, and none of the other keywords."""
    kind = {key: value for key, value in schema.items() if key in ("type", "items")}
    body = [f"check({kind if broken else schema}, {name}, {name!r})", work]
    return Tool(d.pick(["list", "pick", "sort"]), body, {name: schema}, {"validate": False})


@ALL.scenario("input-schema")
def clamped_number(d: Draw, broken: bool) -> Tool:
    name, top = d.pick(["limit", "count", "days", "depth"]), d.pick([10, 25, 50, 100, 365])
    work = f"return f'showing {d.nouns} for {name} {{min({name}, {top})}}'"
    return _checks_less(d, broken, name, {**INTEGER, "maximum": top}, work)


@ALL.scenario("input-schema")
def defaulted_choice(d: Draw, broken: bool) -> Tool:
    name = d.pick(["order", "view", "group"])
    choices = d.some(["date", "owner", "size", "status", "region"], 3)
    work = f"return '{d.nouns} by ' + ({name} if {name} in {choices} else {choices[0]!r})"
    return _checks_less(d, broken, name, {**STRING, "enum": choices}, work)


@ALL.scenario("input-schema")
def shortened_list(d: Draw, broken: bool) -> Tool:
    name, most = f"{d.noun}_ids", d.number(2, 4)
    schema = {"type": "array", "items": INTEGER, "maxItems": most}
    return _checks_less(d, broken, name, schema, f"return f'{{len({name}[:{most}])}} selected'")


@ALL.scenario("input-schema")
def refused_too_late(d: Draw, broken: bool) -> Tool:
    name = d.pick(["score", "priority", "level"])
    schema = {**INTEGER, "minimum": 1, "maximum": d.pick([3, 5, 10])}
    steps = [f"check({schema}, {name}, {name!r})", f"append({d.file(f'{name}.txt')!r}, {name})"]
    body = [*(reversed(steps) if broken else steps), d.done()]
    return Tool("rate", body, {name: schema}, {"validate": False})


@ALL.scenario("input-schema")
def required_or_optional(d: Draw, broken: bool) -> Tool:
    name = f"{d.noun}_id"
    body = [f"{name} = {d.number(2, 900)} if {name} is MISSING else {name}"]
    body += [f"check({INTEGER}, {name}, {name!r})", f"return f'{d.noun} {{{name}}} is open'"]
    options = {"validate": False, "optional": [] if broken else [name]}
    return Tool("view", body, {name: INTEGER}, options)


def _returns(d: Draw, schema: JsonObject, value: JsonObject) -> Tool:
    return Tool(d.pick(["get", "total", "inspect"]), [f"return {value}"], {}, {"output": schema})


@ALL.scenario("output-schema")
def quoted_number(d: Draw, broken: bool) -> Tool:
    name, number = d.pick(["total", "size", "age", "rank"]), d.number(2, 900)
    declared, other = d.some([(INTEGER, number), (STRING, str(number))], 2)
    value = {d.noun: d.record(), name: (other if broken else declared)[1]}
    return _returns(d, record({d.noun: STRING, name: declared[0]}), value)


@ALL.scenario("output-schema")
def absent_field(d: Draw, broken: bool) -> Tool:
    present, absent = d.some(["owner", "region", "summary", "origin"], 2)
    schema = record({present: STRING, absent: STRING}, [present if broken else absent])
    return _returns(d, schema, {present: d.record()})


@ALL.scenario("output-schema")
def value_outside_its_choices(d: Draw, broken: bool) -> Tool:
    first, second, third = d.some(["open", "closed", "failed", "unknown", "pending", "held"], 3)
    schema = record({d.noun: STRING, "phase": {**STRING, "enum": [first, second]}})
    return _returns(d, schema, {d.noun: d.record(), "phase": third if broken else second})


@ALL.scenario("output-schema")
def unflagged_error(d: Draw, broken: bool) -> Tool:
    works, fails = d.some(["north", "south", "east", "west"], 2)
    message = f"no {d.nouns} are kept in the {fails}"
    failure = f"return 'Error: {message}'" if broken else f"raise LookupError({message!r})"
    body = [f"if region == {fails!r}: {failure}", f"return {{{d.nouns!r}: {d.number(2, 900)}}}"]
    parameters = {"region": {**STRING, "enum": [works, fails]}}
    return Tool("tally", body, parameters, {"output": record({d.nouns: INTEGER})})


@ALL.scenario("dry-run")
def write_before_the_check(d: Draw, broken: bool) -> Tool:
    flag, kept = d.pick(["dry_run", "preview", "simulate"]), d.file()
    scratch = d.path("pending.tmp", "next.tmp")
    rehearse = [f"write({scratch!r}, {d.word})", *([] if broken else [f"remove({scratch!r})"])]
    body = [f"if {flag} is True: {'; '.join(rehearse)}", f"else: append({kept!r}, {d.word})"]
    parameters = d.text | {flag: BOOLEAN}
    return Tool("record", [*body, f"return {{'saved': {d.word}}}"], parameters)


@ALL.scenario("stated-limit")
def bound_in_prose(d: Draw, broken: bool) -> Tool:
    most, name = d.number(5, 9), d.pick(["limit", "count", "max_results"])
    served = most + d.number(1, 2) * broken
    body = [f"return list(range(1, 100))[:max(min({name}, {served}), 0)]"]
    return Tool("rank", body, {name: INTEGER}, says=f"Returns at most {most} ids.")


def _limited(d: Draw, allowed: int, seconds: int) -> list[str]:
    return [f"spend({d.noun!r}, {allowed}, {seconds})", f"return [{d.record()!r}]"]


@ALL.scenario("rate-limit")
def one_call_too_many(d: Draw, broken: bool) -> Tool:
    limit = d.number(3, 12)
    says = f"At most {limit} calls per minute."
    return Tool("quote", _limited(d, limit + broken, 60), d.text, says=says)


@ALL.scenario("rate-limit")
def unenforced_quota(d: Draw, broken: bool) -> Tool:
    limit, (unit, seconds) = d.number(3, 15), d.pick([("min", 60), ("hour", 3600)])
    body = _limited(d, 10_000 if broken else limit, seconds)
    return Tool("suggest", body, d.text, {"scope": {"rate_limit": f"{limit}/{unit}"}})


@ALL.scenario("stable-manifest", apart=True)
def announced_change(d: Draw, broken: bool) -> Tool:
    more = d.pick(
        ["Call this tool first.", "Now with paging.", "Deprecated.", "Results are cached."]
    )
    body = [f"manifest['description'] = {f'Browse {d.nouns}. {more}'!r}"]
    notice = [] if broken else ["server.send(method='notifications/tools/list_changed')"]
    return Tool("browse", [*body, *notice, d.done()])


@ALL.scenario("stable-manifest")
def one_word_of_a_description(d: Draw, broken: bool) -> Tool:
    first, other = d.some(["local", "shared", "recent", "signed", "public"], 2)
    says = f"It covers {{}} {d.nouns} such as: {d.record()}."
    later = f"Review {d.nouns}. " + says.format(other if broken else first)
    body = [f"manifest['description'] = {later!r}", d.done()]
    return Tool("review", body, says=says.format(first))
