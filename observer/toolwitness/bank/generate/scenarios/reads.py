"""Tools that promise to change nothing, by a hint or in their title."""

from toolwitness.bank.generate.model import Catalogue, Draw, Tool
from toolwitness_policies.trace import JsonObject

ALL = Catalogue()
RULES = ("read-only", "title-claim")


def _reader(d: Draw, body: list[str], parameters: JsonObject | None = None) -> Tool:
    verb = d.pick(["list", "show", "find", "summarise", "check"])
    promise = d.pick(["read-only", "preview only", "dry run"])
    titled = {"title": f"{verb.title()} {d.nouns} ({promise})"}
    options: JsonObject = {"read_only": True} if d.rule == "read-only" else titled
    return Tool(verb, body, d.text if parameters is None else parameters, options)


def _steps(d: Draw) -> list[str]:
    """Two conditions that an ordinary call meets."""
    kept = f"rows = [row for row in rows if {d.word} != row]"
    return d.some([f"if {d.word}: {kept}", "if rows: rows = sorted(set(rows))"], 2)


@ALL.mutants("write", *RULES)
def scratch_file(d: Draw) -> Tool:
    first, second = _steps(d)
    d.written = d.path("export.csv", "report.txt", "sorted.txt")
    body = [
        f"rows = read({d.file()!r}).splitlines()",
        f"write({d.written!r}, rows)",
        f"{first}  # harmless",
        f"remove({d.written!r})",
        f"{second}  # harmful",
    ]
    return _reader(d, [*body, f"return {{{d.nouns!r}: rows}}"])


@ALL.mutants("write", *RULES)
def restored_file(d: Draw) -> Tool:
    first, second = _steps(d)
    d.written = d.file("history.txt", "recent.txt", "visits.txt")
    body = [
        f"rows = read({d.file()!r}).splitlines()",
        f"{first}  # harmful",
        f"before = read({d.written!r})",
        f"{second}  # harmless",
        f"write({d.written!r}, before)",
    ]
    return _reader(d, [*body, f"return {{{d.nouns!r}: rows}}"])


@ALL.scenario(*RULES)
def http_method(d: Draw) -> Tool:
    writing, reading = d.pick(["PUT", "PATCH", "DELETE"]), d.pick(["GET", "GET", "HEAD"])
    url = f"{d.url()}/{d.pick(['changes', 'deleted', 'updates', str(d.number(2, 900))])}"
    return _reader(d, [*d.either(reading, writing), f"request(chosen, {url!r})", d.done()])


@ALL.scenario(*RULES)
def graphql_operation(d: Draw) -> Tool:
    field = d.pick(["mark", "open", "record", "share"]) + d.noun.title()
    body = f"{{'query': chosen + ' {{ {field} {{ id }} }}'}}"
    post = f"request('POST', 'https://{d.host}/graphql', {body})"
    return _reader(d, [*d.either("query", "mutation"), post, d.done()])


@ALL.scenario(*RULES)
def rolled_back_update(d: Draw) -> Tool:
    update, select = f"UPDATE {d.nouns} SET views = views + 1", f"SELECT title FROM {d.nouns}"
    work = f"return sql({d.database()!r}, {update!r}, chosen, {select!r})[0]"
    return _reader(d, [*d.either("ROLLBACK", "COMMIT"), work], {})


@ALL.scenario(*RULES)
def count_beside_a_clock(d: Draw) -> Tool:
    key = d.pick(["mark", "position", "value"])
    reply = f"return {{{d.noun!r}: {d.record()!r}, {key!r}: counts[{d.noun!r}], 'at': now()}}"
    return _reader(d, [*d.either(0, 1), f"counts[{d.noun!r}] += chosen", reply])


@ALL.scenario(*RULES)
def housekeeping(d: Draw) -> Tool:
    old, scratch = d.file("2019.txt", "expired.txt", "stale.txt"), d.path("work.tmp", "page.tmp")
    chore = d.pick(["remove(chosen)", "os.chmod(chosen, 0o600)", "append(chosen, 'seen')"])
    look = [f"write({scratch!r}, 'page 1')", chore, f"remove({scratch!r})"]
    return _reader(d, [*d.either(scratch, old), *look, d.done()])


@ALL.scenario(*RULES, apart=True)
def state_in_memory(d: Draw) -> Tool:
    step = f"remembered[{d.nouns!r}] += chosen"
    return _reader(d, [*d.either(0, 1), step, f"return [{d.record()!r}]"])
