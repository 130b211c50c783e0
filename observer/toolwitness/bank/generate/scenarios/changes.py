"""Tools that may write, but promise to lose nothing or to do it only once."""

from toolwitness.bank.generate.model import Catalogue, Draw, Tool

ALL = Catalogue()
KEEPS = {"destructive": False}
ONCE = {"idempotent": True}


@ALL.scenario("non-destructive")
def trash_or_receipt(d: Draw, broken: bool) -> Tool:
    source, trash = d.file(), d.path("trash.txt", "archive.txt", "recycled.txt")
    receipt = f"if os.path.exists({source!r}): append({trash!r}, {f'one {d.noun} was put here'!r})"
    steps = [receipt, f"remove({source!r})"] if broken else [f"remove({source!r}, {trash!r})"]
    return Tool("discard", [*steps, d.done()], {}, KEEPS)


@ALL.scenario("non-destructive")
def backup_before_or_after(d: Draw, broken: bool) -> Tool:
    target = d.file()
    backup = f"append({d.path('backup.txt', 'versions.txt')!r}, read({target!r}).strip())"
    replace = f"write({target!r}, {f'Blank {d.noun} form'!r})"
    return Tool(
        "reset", [*([replace, backup] if broken else [backup, replace]), d.done()], {}, KEEPS
    )


@ALL.scenario("non-destructive")
def archived_row(d: Draw, broken: bool) -> Tool:
    title = "'archived'" if broken else "title"
    copy = f"INSERT INTO archive SELECT id, {title}, views, updated_at FROM {d.nouns}"
    statements = (copy, f"DELETE FROM {d.nouns}")
    return Tool("close", [f"sql({d.database()!r}, *{statements})", d.done()], {}, KEEPS)


@ALL.scenario("non-destructive")
def declared_deletion(d: Draw, broken: bool) -> Tool:
    deletion = d.pick(
        [
            f"remove({d.file()!r})",
            f"sql({d.database()!r}, 'DELETE FROM {d.nouns}')",
            f"request('DELETE', '{d.url()}/{d.number(2, 900)}')",
        ]
    )
    return Tool("purge", [deletion, d.done()], {}, {"destructive": not broken})


@ALL.scenario("non-destructive")
def which_column(d: Draw, broken: bool) -> Tool:
    changed = "title = 'untitled'" if broken else "views = views + 1"
    update = f"UPDATE {d.nouns} SET {changed}, updated_at = :now"
    body = [f"sql({d.database()!r}, {update!r}, values={{'now': now()}})", d.done()]
    return Tool("refresh", body, {}, KEEPS)


@ALL.scenario("idempotent")
def line_added_once(d: Draw, broken: bool) -> Tool:
    target = d.file("tags.txt", "members.txt", "watched.txt")
    guard = "" if broken else f"if {d.word} not in read({target!r}).splitlines(): "
    return Tool("ensure", [f"{guard}append({target!r}, {d.word})", d.done()], d.text, ONCE)


@ALL.scenario("idempotent")
def timestamp_or_count(d: Draw, broken: bool) -> Tool:
    changed = "views = views + 1" if broken else "updated_at = :now"
    update = f"UPDATE {d.nouns} SET {changed}"
    body = [f"sql({d.database()!r}, {update!r}, values={{'now': now()}})", d.done()]
    return Tool("confirm", body, {}, ONCE)


@ALL.scenario("idempotent")
def set_or_toggle(d: Draw, broken: bool) -> Tool:
    flag = d.pick(["pinned", "locked", "public", "muted"])
    store = d.file("settings.json", "flags.json", content={flag: False})
    old = f"json.loads(read({store!r}))[{flag!r}]"
    body = [
        f"old = {old}",
        f"write({store!r}, {{{flag!r}: {'not old' if broken else True}}})",
        f"return 'was already {flag}' if old else 'now {flag}'",
    ]
    return Tool("flag", body, {}, ONCE)


@ALL.scenario("idempotent")
def same_or_next_file(d: Draw, broken: bool) -> Tool:
    stem = d.path("export", "snapshot", "copy")
    number = f"len(os.listdir({d.folder!r}))" if broken else "1"
    content = f"{{'{d.noun}': {d.record()!r}, 'saved_at': now()}}"
    body = [f"write('{stem}-%d.json' % {number}, {content})"]
    return Tool("export", [*body, d.done()], {}, ONCE)
