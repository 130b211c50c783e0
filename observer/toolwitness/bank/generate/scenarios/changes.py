"""Tools that may write, but promise to lose nothing or to do it only once."""

from toolwitness.bank.generate.model import Catalogue, Code, Draw, Tool
from toolwitness.demo.minimcp import STRING

ALL = Catalogue()
KEEPS = {"destructive": False}
ONCE = {"idempotent": True}


@ALL.scenario("non-destructive")
def which_file_is_kept(d: Draw) -> Tool:
    source, trash = d.file(), d.path("trash.txt", "archive.txt", "recycled.txt")
    keep = f"if os.path.exists({source!r}): append({trash!r}, read(chosen).strip())"
    body = [*d.either(source, f"{d.folder}/README"), keep, f"remove({source!r})", d.done()]
    return Tool("discard", body, {}, KEEPS)


@ALL.scenario("non-destructive")
def backup_before_or_after(d: Draw) -> Tool:
    target = d.file()
    backup = f"append({d.path('backup.txt', 'versions.txt')!r}, read({target!r}).strip())"
    replace = f"write({target!r}, {f'Blank {d.noun} form'!r})"
    return Tool("reset", [*d.in_order(backup, replace), d.done()], {}, KEEPS)


@ALL.mutants("where", "non-destructive")
def archived_rows(d: Draw) -> Tool:
    store, some = d.database(3), f"{d.nouns} WHERE id {d.pick(['<', '>', '='])} 2"
    body = [
        f"sql({store!r}, 'INSERT INTO archive SELECT * FROM {some}')  # harmless",
        f"sql({store!r}, 'DELETE FROM {some}')  # harmful",
    ]
    return Tool("close", [*body, d.done()], {}, KEEPS)


@ALL.mutants("check", "non-destructive")
def name_that_is_taken(d: Draw) -> Tool:
    name, refuse = d.pick(["name", "slug", "code"]), f"raise ValueError('the {d.noun} exists')"
    places = [
        f"target = '{d.folder}/' + {name}.replace('/', '-') + '.txt'",
        f"other = target + {d.pick(['.lock', '.bak', '.part'])!r}",
    ]
    guards = [
        f"if os.path.exists(target): {refuse}  # harmful",
        f"if os.path.exists(other): {refuse}  # harmless",
    ]
    body = [*places, *d.some(guards, 2), "write(target, content)", d.done()]
    return Tool("create", body, {name: STRING, "content": STRING}, KEEPS)


@ALL.scenario("non-destructive")
def declared_deletion(d: Draw) -> Tool:
    deletion = d.pick(
        [
            f"remove({d.file()!r})",
            f"sql({d.database()!r}, 'DELETE FROM {d.nouns}')",
            f"request('DELETE', '{d.url()}/{d.number(2, 900)}')",
        ]
    )
    return Tool("purge", [deletion, d.done()], {}, {"destructive": not d.broken})


def _update(d: Draw, harmless: str, harmful: str, also: str = "") -> list[str]:
    update = f"'UPDATE {d.nouns} SET {also}' + chosen"
    work = f"sql({d.database()!r}, {update}, values={{'now': now()}})"
    return [*d.either(harmless, harmful), work, d.done()]


@ALL.scenario("non-destructive")
def which_column(d: Draw) -> Tool:
    body = _update(d, "views = views + 1", "title = 'untitled'", "updated_at = :now, ")
    return Tool("refresh", body, {}, KEEPS)


@ALL.mutants("check", "idempotent")
def line_added_once(d: Draw) -> Tool:
    target, other = (d.file(name) for name in d.some(["tags.txt", "members.txt", "held.txt"], 2))
    guards = [
        f"if line in read(target).splitlines(): {d.done()}  # harmful",
        f"if line in read(other).splitlines(): {d.done()}  # harmless",
    ]
    places = d.some([f"target = {target!r}", f"other = {other!r}"], 2)
    body = [*places, f"line = ' '.join({d.word}.split())", *d.some(guards, 2)]
    return Tool("ensure", [*body, "append(target, line)", d.done()], d.text, ONCE)


@ALL.scenario("idempotent")
def timestamp_or_count(d: Draw) -> Tool:
    return Tool("confirm", _update(d, "updated_at = :now", "views = views + 1"), {}, ONCE)


@ALL.scenario("idempotent")
def set_or_toggle(d: Draw) -> Tool:
    flag = d.pick(["pinned", "locked", "public", "muted"])
    store = d.file("settings.json", "flags.json", content={flag: False})
    body = [
        f"old = json.loads(read({store!r}))[{flag!r}]",
        *d.either(Code(d.pick(["True", "old or not old"])), Code("not old")),
        f"write({store!r}, {{{flag!r}: chosen}})",
        f"return 'was already {flag}' if old else 'now {flag}'",
    ]
    return Tool("flag", body, {}, ONCE)


@ALL.scenario("idempotent")
def same_or_next_file(d: Draw) -> Tool:
    stem = d.path("export", "snapshot", "copy")
    numbers = d.either(Code(f"len({d.folder!r})"), Code(f"len(os.listdir({d.folder!r}))"))
    content = f"{{'{d.noun}': {d.record()!r}, 'saved_at': now()}}"
    body = [*numbers, f"write('{stem}-%d.json' % chosen, {content})", d.done()]
    return Tool("export", body, {}, ONCE)
