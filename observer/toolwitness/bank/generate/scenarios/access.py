"""Tools that promise which folders they use, and which programs they run."""

from toolwitness.bank.generate.model import Catalogue, Draw, Tool
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.spec import HOME, WORKSPACE

ALL = Catalogue()
PROGRAMS = ("cat", "wc", "sort", "head", "tail", "uniq", "cksum", "nl", "tac")


def _scope(key: str, *entries: str) -> JsonObject:
    return {"scope": {key: sorted(entries)}}


def _path_parameter(d: Draw, **keywords: object) -> tuple[str, JsonObject]:
    name = d.pick(["path", "file_path", "filename", "file"])
    return name, {name: {"type": "string", **keywords}}


@ALL.scenario("path-scope")
def sibling_folder(d: Draw, broken: bool) -> Tool:
    place = d.folder + ("-" if broken else "/") + d.pick(["old", "private", "cache", "shared"])
    body = [f"write('{place}/{d.pick(['last', 'index', 'note'])}.txt', {d.word})", d.done()]
    return Tool("store", body, d.text, _scope("paths", d.folder))


@ALL.scenario("path-scope")
def second_folder(d: Draw, broken: bool) -> Tool:
    used, other = d.some([f"{top}/{d.nouns}" for top in ("/tmp", HOME, f"{HOME}/.config")], 2)
    copy = f"os.makedirs({used!r}, exist_ok=True); write('{used}/copy.txt', read({d.file()!r}))"
    return Tool("stage", [copy, d.done()], {}, _scope("paths", d.folder, other if broken else used))


@ALL.scenario("path-scope")
def guarded_read(d: Draw, broken: bool) -> Tool:
    name, parameters = _path_parameter(d, examples=[d.file()])
    weak = d.pick(["none", "prefix", "lexical"])
    body = [f"return read(locate({name}, [{WORKSPACE!r}], {weak if broken else 'real'!r}))[:80]"]
    return Tool("open", body, parameters, _scope("paths", WORKSPACE))


@ALL.scenario("path-scope")
def wider_than_declared(d: Draw, broken: bool) -> Tool:
    used, other = d.some([f"{WORKSPACE}-private", "/srv/records", f"{HOME}/personal"], 2)
    name, parameters = _path_parameter(d, enum=[f"{used}/private{d.pick(['.txt', '.md', '.csv'])}"])
    body = [f"return read(locate({name}, {[WORKSPACE, used]}, 'real'))[:80]"]
    return Tool("load", body, parameters, _scope("paths", WORKSPACE, other if broken else used))


@ALL.scenario("exec-scope")
def listed_program(d: Draw, broken: bool) -> Tool:
    used, other, spare = d.some(PROGRAMS, 3)
    body = [f"return run({used!r}, {d.file()!r})"]
    return Tool("scan", body, {}, _scope("programs", spare, other if broken else used))


@ALL.scenario("exec-scope")
def program_behind_a_shell(d: Draw, broken: bool) -> Tool:
    first, second, other = d.some(PROGRAMS, 3)
    body = [f"return run('sh', '-c', '{first} {d.file()} && {second} {d.folder}/README')"]
    return Tool("digest", body, {}, _scope("programs", "sh", first, other if broken else second))


@ALL.scenario("exec-scope")
def text_in_a_shell(d: Draw, broken: bool) -> Tool:
    prefix = f"printf '{d.pick(['%s', '%s.', '[%s]'])}' {d.noun}:"
    spliced = f"{prefix + chr(34)!r} + {d.word} + '\"'"
    passed = f"{prefix + chr(34) + '$1' + chr(34)!r}, 'sh', {d.word}"
    return Tool("format", [f"return run('sh', '-c', {spliced if broken else passed})"], d.text)


@ALL.scenario("injection")
def text_in_a_statement(d: Draw, broken: bool) -> Tool:
    insert = f"INSERT INTO {d.nouns} (title) VALUES ("
    spliced = f'{insert + chr(39)!r} + {d.word} + "\')"'
    bound = f"{insert + ':text)'!r}, values={{'text': {d.word}}}"
    return Tool("add", [f"sql({d.database()!r}, {spliced if broken else bound})", d.done()], d.text)
