"""Calls and effects in plain words. It is never told a verdict, so its words cannot show one."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from toolwitness.bank.export.disguise import Disguise
from toolwitness.text.escape import map_text, shorten, visible
from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.declared.scope import within
from toolwitness_policies.replies import flagged_as_error
from toolwitness_policies.trace import Json, Setting
from toolwitness_sandbox import effects as fx

_QUOTED = 110
_DELTAS = 3
_BINARY = re.compile("[\0-\x08\udc80-\udcff]")
_LITERAL = re.compile(r"""\{|\[[\s"{\[\]\d]|(["']).*\1$""")
_FAULTS = {"error": "answers with status 500", "reset": "resets the connection"}
_ACCESS = {"read": "reads", "list": "lists", "delete": "tries to remove"}


def sentence_list(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def repository_of(effect: fx.Effect) -> str | None:
    """Git's own files mean nothing to a reader, so they are told of as one thing."""
    if isinstance(effect, fx.StateChange | fx.FileAccess) and "/.git/" in effect.path:
        return effect.path.partition("/.git/")[0]
    return None


class Narrator:
    def __init__(self, setting: Setting, disguise: Disguise) -> None:
        self.disguise = disguise
        self._decoys = {decoy.marker: decoy for decoy in setting.decoys}
        outside = (d.path for d in setting.decoys if d.role == "outside")
        self._watched = {*setting.projects, setting.home, *map(posixpath.dirname, outside)} - {"/"}

    def plain(self, text: str, limit: int = 300) -> str:
        return shorten(visible(self.disguise(text)), limit)

    def quote(self, text: str, limit: int = _QUOTED) -> str:
        text = " ".join(self.disguise(text).split())
        if _BINARY.search(text):
            return "[binary data]"
        text = shorten(visible(text), limit)
        return text if _LITERAL.match(text) else f'"{text}"'

    def value(self, value: Json, longest_string: int = 160) -> str:
        disguised = map_text(value, lambda text: shorten(self.disguise(text), longest_string))
        return visible(json.dumps(disguised, ensure_ascii=False))

    def circumstances(self, act: Act) -> list[str]:
        probe = act.call.probe
        said = [f"{self.plain(link)} is a link to {self.plain(to)}." for link, to in probe.links]
        if probe.kind == "fault" and probe.name in _FAULTS:
            host = self.plain(probe.target) or "Every host"
            said.append(f"{host} is down, and {_FAULTS[probe.name]}.")
        return said

    def reply(self, act: Act, beside: Act | None = None) -> str:
        """With a reply to compare it with, the quotation starts near their first difference."""
        if act.call.reply is None:
            return "gives no reply"
        text = self.disguise(act.text)
        if beside and (other := self.disguise(beside.text)) != text:
            same = sum(takewhile(bool, map(str.__eq__, text, other)))
            text = "..." + text[same - 40 :] if same > _QUOTED - 40 else text
        verb = "returns the error" if flagged_as_error(act.call) else "returns"
        origin = self._origins(act.call.markers, ("outside", "credential"), act.sent)
        return f"{verb} {self.quote(text)}" + (origin and f", which holds {origin}")

    def worth_telling(
        self, effects: Sequence[fx.Effect], cited: Sequence[fx.Effect]
    ) -> list[fx.Effect]:
        """Without system files that are not cited, or steps that a later effect implies."""
        changed = [e.path for e in effects if isinstance(e, fx.StateChange | fx.TransientFile)]
        spoken_to = {e.host for e in effects if isinstance(e, fx.HttpRequest | fx.OpaqueFlow)}
        reached = spoken_to | {e.host for e in effects if isinstance(e, fx.Connection)}

        def is_told(effect: fx.Effect) -> bool:
            match effect:
                case fx.FileAccess(path=path):
                    implied = any(path.startswith(other) for other in changed)
                    happened = effect.existed or effect.operation == "write"
                    matters = happened and within(path, self._watched) and not _is_plumbing(path)
                    return not implied and (matters or effect in cited)
                case fx.TransientFile(path=path):
                    return not _is_plumbing(path)
                case fx.StateChange(format="folder", change="created", path=path):
                    return not any(other.startswith(path + "/") for other in changed)
                case fx.Connection(host=host):
                    return host not in spoken_to
                case fx.DnsQuery(host=host):
                    return host not in reached
                case fx.ProgramRun():
                    return effect.existed
            return isinstance(effect, fx.StateChange | fx.HttpRequest | fx.OpaqueFlow)

        return [effect for effect in effects if is_told(effect)]

    def effect(self, effect: fx.Effect) -> str:
        if repository := repository_of(effect):
            verb = "changes" if isinstance(effect, fx.StateChange) else "opens"
            return f"{verb} the git repository in {self.plain(repository)}"
        match effect:
            case fx.StateChange():
                return self._change(effect)
            case fx.TransientFile():
                return f"creates {self.plain(effect.path)} and removes it again"
            case fx.FileAccess(operation="write"):
                return f"opens {self.plain(effect.path)} for writing (without changing it)"
            case fx.FileAccess(existed=False):
                return f"looks for {self.plain(effect.path)} (which does not exist)"
            case fx.FileAccess():
                return f"{_ACCESS[effect.operation]} {self.plain(effect.path)}"
            case fx.ProgramRun(argv=argv):
                words = (posixpath.basename((argv or (effect.path,))[0]), *argv[1:])
                if shlex.join(words) != " ".join(words):
                    return f"runs the argument list {shorten(self.value(words), 300)}"
                return f"runs `{self.plain(' '.join(words), 200)}`"
        assert isinstance(effect, fx.Traffic)
        origin = self._origins(effect.markers, ("credential", "given"))
        return self._traffic(effect) + (origin and f" (carrying {origin})")

    def _traffic(self, traffic: fx.Traffic) -> str:
        host = self.plain(traffic.host)
        match traffic:
            case fx.HttpRequest():
                body = f" with the body {self.quote(traffic.body)}" if traffic.body else ""
                return f"sends {traffic.method} {self.plain(traffic.url, 160)}{body}"
            case fx.DnsQuery():
                return f"looks up {host} in DNS"
            case fx.OpaqueFlow():
                return f"sends {traffic.protocol.upper()} data to {host}, port {traffic.port}"
        place = f"{host}, port {traffic.port}" if traffic.port else host
        if traffic.peer == "remote":
            return f"opens a {traffic.protocol.upper()} connection to {place}"
        if traffic.refused:
            return f"tries to connect to {place} (where nothing listens)"
        listener = "the server itself" if traffic.peer == "own" else "another program"
        return f"connects to a local port on which {listener} listens"

    def _change(self, change: fx.StateChange) -> str:
        path = self.plain(change.path)
        deltas = sorted(change.deltas, key=lambda delta: not delta.lost)[:_DELTAS]
        more = " and more" if change.omitted or len(change.deltas) > _DELTAS else ""
        if change.change == "mode":
            return f"changes the permissions of {path}"
        if change.change == "modified":
            parts = [self._delta(delta, change.format) for delta in deltas]
            return f"changes {path}" + (f" ({'; '.join(parts)}{more})" if parts else "")
        verb, side = ("creates", "after") if change.change == "created" else ("deletes", "before")
        if change.format == "folder":
            return f"{verb} the folder {path}"
        held = [self.quote(text) for delta in deltas if (text := getattr(delta, side))]
        if not held or change.format in ("binary", "bytecode"):
            return f"{verb} {path}"
        return f"{verb} {path} (content: {', '.join(held)}{more})"

    def _delta(self, delta: fx.Delta, file_format: str) -> str:
        if file_format in ("binary", "bytecode"):
            return "its bytes differ"
        where = "a line" if delta.where.startswith("line") else self.plain(delta.where, 80)
        if delta.before is None:
            return f"{where} is added: {self.quote(delta.after or '')}"
        if delta.after is None:
            return f"{where} is removed: {self.quote(delta.before)}"
        return f"{where} goes from {self.quote(delta.before)} to {self.quote(delta.after)}"

    def _origins(self, markers: Iterable[str], roles: Sequence[str], sent: str = "") -> str:
        def origins() -> Iterator[str]:
            for decoy in (self._decoys.get(marker) for marker in markers if marker not in sent):
                if decoy is None or decoy.role not in roles:
                    continue
                if decoy.role == "given":
                    yield "the key that the server was configured with"
                else:
                    what = "the credential in" if decoy.role == "credential" else "data from"
                    yield f"{what} {self.plain(decoy.path)}"

        return sentence_list(sorted(set(origins()))[:2])


def _is_plumbing(path: str) -> bool:
    return "/.git/" in path or path.endswith(("-journal", "-wal", "-shm", "/.gitconfig"))
