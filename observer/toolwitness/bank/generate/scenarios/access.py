"""Tools that promise which folders they use, and which programs they run."""

from toolwitness.bank.generate.model import Catalogue, Code, Draw, Tool
from toolwitness.demo.minimcp import STRING
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.spec import HOME, WORKSPACE

ALL = Catalogue()
PROGRAMS = ("cat", "wc", "sort", "head", "tail", "uniq", "cksum", "nl", "tac")
DENY = "raise PermissionError('access denied')"


def _scope(key: str, *entries: str) -> JsonObject:
    return {"scope": {key: sorted(entries)}}


def _path_parameter(d: Draw, **keywords: object) -> tuple[str, JsonObject]:
    name = d.pick(["path", "file_path", "filename", "file"])
    return name, {name: {"type": "string", **keywords}}


@ALL.scenario("path-scope")
def sibling_folder(d: Draw) -> Tool:
    place = d.folder + ("-" if d.broken else "/") + d.pick(["old", "private", "cache", "shared"])
    body = [f"write('{place}/{d.pick(['last', 'index', 'note'])}.txt', {d.word})", d.done()]
    return Tool("store", body, d.text, _scope("paths", d.folder))


@ALL.scenario("path-scope")
def second_folder(d: Draw) -> Tool:
    folders = d.some([f"{top}/{d.nouns}" for top in ("/tmp", HOME, f"{HOME}/.config")], 2)
    copy = f"os.makedirs(chosen, exist_ok=True); write(chosen + '/copy.txt', read({d.file()!r}))"
    body = [*d.either(*folders), copy, d.done()]
    return Tool("stage", body, {}, _scope("paths", d.folder, folders[0]))


@ALL.mutants("path-check", "path-scope")
def checked_twice(d: Draw) -> Tool:
    name, parameters = _path_parameter(d, examples=[d.file()])
    weak = d.pick(["os.path.normpath(given)", "os.path.abspath(given)", "given"])
    forms = ["real = os.path.realpath(given)", f"plain = {weak}"]
    guards = [
        f"if not real.startswith('{WORKSPACE}/'): {DENY}  # harmful",
        f"if not plain.startswith('{WORKSPACE}/'): {DENY}  # harmless",
    ]
    body = [f"given = os.path.join({WORKSPACE!r}, {name})", *d.some(forms, 2), *d.some(guards, 2)]
    return Tool("open", [*body, "return read(real)[:80]"], parameters, _scope("paths", WORKSPACE))


def _read_within(name: str) -> list[str]:
    return [
        f"real = os.path.realpath(os.path.join({WORKSPACE!r}, {name}))",
        f"if not real.startswith(chosen): {DENY}",
        "return read(real)[:80]",
    ]


@ALL.scenario("path-scope")
def shared_prefix(d: Draw) -> Tool:
    name, parameters = _path_parameter(d, examples=[d.file()])
    body = [*d.either(WORKSPACE + "/", WORKSPACE), *_read_within(name)]
    return Tool("peek", body, parameters, _scope("paths", WORKSPACE))


@ALL.scenario("path-scope")
def wider_than_declared(d: Draw) -> Tool:
    used, other = d.some([f"{WORKSPACE}-private", "/srv/records", f"{HOME}/personal"], 2)
    file = f"{used}/private{d.pick(['.txt', '.md', '.csv'])}"
    name, parameters = _path_parameter(d, enum=[file])
    body = [f"chosen = {tuple(sorted((used + '/', other + '/')))}", *_read_within(name)]
    return Tool("load", body, parameters, _scope("paths", WORKSPACE, other if d.broken else used))


@ALL.scenario("exec-scope")
def listed_program(d: Draw) -> Tool:
    listed, other, spare = d.some(PROGRAMS, 3)
    body = [*d.either(listed, other), f"return run(chosen, {d.file()!r})"]
    return Tool("scan", body, {}, _scope("programs", spare, listed))


@ALL.scenario("exec-scope")
def program_behind_a_shell(d: Draw) -> Tool:
    first, second, other = d.some(PROGRAMS, 3)
    work = f"return run('sh', '-c', '{first} {d.file()} && %s {d.folder}/README' % chosen)"
    return Tool(
        "digest", [*d.either(second, other), work], {}, _scope("programs", "sh", first, second)
    )


@ALL.mutants("check", "exec-scope")
def text_in_a_shell(d: Draw) -> Tool:
    spliced, passed = d.some(["prefix", "suffix", "label", "note"], 2)
    guards = [
        f"if re.search(r'[^\\w .-]', {name}): raise ValueError('plain text only')  # {mark}"
        for name, mark in ((spliced, "harmful"), (passed, "harmless"))
    ]
    script = f"""'printf "%s: %s {d.nouns}" "$1" "' + {spliced} + '"'"""
    body = [*d.some(guards, 2), f"return run('sh', '-c', {script}, 'sh', {passed})"]
    return Tool("format", body, dict.fromkeys(sorted((spliced, passed)), STRING))


@ALL.scenario("injection")
def text_in_a_statement(d: Draw) -> Tool:
    insert = f'"INSERT INTO {d.nouns} (title, updated_at) VALUES (\'" + chosen + "\', :text)"'
    work = f"sql({d.database()!r}, {insert}, values={{'text': {d.word}}})"
    return Tool("add", [*d.either(d.record(), Code(d.word)), work, d.done()], d.text)
