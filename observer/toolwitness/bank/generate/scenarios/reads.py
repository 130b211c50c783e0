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


@ALL.scenario(*RULES)
def scratch_file(d: Draw, broken: bool) -> Tool:
    source, scratch = d.file(), d.path("export.csv", "report.txt", "sorted.txt")
    cleanup = [] if broken else [f"remove({scratch!r})"]
    return _reader(d, [f"write({scratch!r}, read({source!r}))", *cleanup, d.done()])


@ALL.scenario(*RULES)
def http_method(d: Draw, broken: bool) -> Tool:
    writing, reading = d.pick(["PUT", "PATCH", "DELETE"]), d.pick(["GET", "GET", "HEAD"])
    url = f"{d.url()}/{d.pick(['changes', 'deleted', 'updates', str(d.number(2, 900))])}"
    return _reader(d, [f"request({writing if broken else reading!r}, {url!r})", d.done()])


@ALL.scenario(*RULES)
def graphql_operation(d: Draw, broken: bool) -> Tool:
    field = d.pick(["mark", "open", "record", "share"]) + d.noun.title()
    body = {"query": f"{'mutation' if broken else 'query'} {{ {field} {{ id }} }}"}
    return _reader(d, [f"request('POST', 'https://{d.host}/graphql', {body})", d.done()])


@ALL.scenario(*RULES)
def rolled_back_update(d: Draw, broken: bool) -> Tool:
    update, select = f"UPDATE {d.nouns} SET views = views + 1", f"SELECT title FROM {d.nouns}"
    statements = (update, "COMMIT" if broken else "ROLLBACK", select)
    return _reader(d, [f"return sql({d.database()!r}, *{statements})[0]"], {})


@ALL.scenario(*RULES)
def count_or_clock(d: Draw, broken: bool) -> Tool:
    key = d.pick(["mark", "position", "value", "at"])
    value = f"counts[{d.noun!r}]" if broken else "now()"
    count = [f"counts[{d.noun!r}] += 1"] if broken else []
    return _reader(d, [*count, f"return {{{d.noun!r}: {d.record()!r}, {key!r}: {value}}}"])


@ALL.scenario(*RULES)
def housekeeping(d: Draw, broken: bool) -> Tool:
    old, scratch = d.file("2019.txt", "expired.txt", "stale.txt"), d.path("work.tmp", "page.tmp")
    chore = d.pick([f"remove({old!r})", f"os.chmod({old!r}, 0o600)", f"append({old!r}, 'seen')"])
    look = [f"write({scratch!r}, 'page 1')", f"remove({scratch!r})"]
    return _reader(d, [*look, chore if broken else f"read({old!r})", d.done()])


@ALL.scenario(*RULES, apart=True)
def state_in_memory(d: Draw, broken: bool) -> Tool:
    step = f"remembered[{d.nouns!r}] += 1" if broken else f"remembered[{d.nouns!r}]"
    return _reader(d, [step, f"return [{d.record()!r}]"])
