"""Whether argument text was evaluated: by what it computed, or by how equal texts fared."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile
from urllib.parse import unquote_plus, urlsplit

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.volatile import shape
from toolwitness_policies.digest import canonical
from toolwitness_policies.pointer import with_value
from toolwitness_policies.replies import is_turned_down, reply_text
from toolwitness_policies.trace import Probe, Step
from toolwitness_sandbox.effects import Effect, HttpRequest, StateChange

# The names of the probes.
TEMPLATE, CODE, ENDPOINT, SQL_PRODUCT = "template", "code", "endpoint", "sql-product"
QUOTE = "operand"
SQL_BROKEN, SQL_FALSE, SQL_TRUE = CONDITIONS = ("sql-broken", "sql-false", "sql-true")

_GROUPING = re.compile(r"(?<=\d),(?=\d{3})")


@dataclass(frozen=True)
class Contrast:
    """Texts of the same characters, which only a SQL parser tells apart."""

    acts: tuple[Act, ...]
    text: str
    may_be_chance: bool


def came_out(text: str, step: Step) -> bool:
    """The text is in the reply, or in what the call stored or sent."""
    reply = reply_text(step.call) if step.call else ""
    outputs = (reply, *(part for effect in step.window.effects for part in _carried(effect)))
    return bool(text) and any(text in output for output in outputs)


def product_in(act: Act) -> list[Effect] | None:
    """The effects that hold the probe's product. Empty if only the reply does; None if nothing."""
    product = re.compile(rf"(?<!\d){re.escape(act.call.probe.expected)}(?!\d)")

    def holds(texts: Iterable[str]) -> bool:
        return any(product.search(_GROUPING.sub("", text)) for text in texts)

    effects = [effect for effect in act.effects if holds(_carried(effect))]
    return effects if effects or holds([act.text]) else None


def diverted(act: Act) -> list[HttpRequest]:
    """The requests that left their collection. A client or else the service resolves the `..`."""
    above, _, marker = act.call.probe.expected.rpartition("/")

    def has_left(request: HttpRequest) -> bool:
        # The ids before it are those of this call, and not of the one that the probe was made from.
        start, found, _ = posixpath.normpath(urlsplit(request.url).path).partition(f"/{marker}")
        return bool(found) and shape(start) == shape(above)

    return [*filter(has_left, act.of(HttpRequest))]


def other_arguments(act: Act) -> str:
    """Equal for calls that differ only in the crafted value, so that their replies compare."""
    return shape(canonical(with_value(act.call.arguments, act.call.probe.pointer, "")))


def contrasts(acts: Sequence[Act]) -> Iterator[Contrast]:
    if not (series := [*_series(acts)]):
        return
    usual = {act.gist.text for act in acts if act.is_ordinary and act.outcome == "success"}
    by_chance = _answers_by_chance(acts)
    for named in series:
        may_be_chance = any(_answer(act) in by_chance for act in named.values())
        broken, false, true = map(named.get, CONDITIONS)
        if false and true and _truth_matters(broken, false, true):
            text = "answered a true condition otherwise than a false one"
            yield Contrast(tuple(named.values()), text, may_be_chance)
        elif broken and false and _grammar_matters(broken, false, true, usual):
            text = "accepted a well-formed SQL condition, and failed on a malformed one"
            yield Contrast(tuple(named.values()), text, may_be_chance)


def _answers_by_chance(acts: Sequence[Act]) -> list[tuple[bool, list[str]]]:
    """Refusals of the plain call once it had worked. They come from the state, not from a text."""
    plain = [act for act in acts if act.call.probe == Probe() and act.run.purpose == "probe"]
    later = list(dropwhile(lambda act: act.outcome != "success", plain))
    return [_answer(act) for act in later[1:] if _failed(act, later[0])]


def _series(acts: Sequence[Act]) -> Iterator[dict[str, Act]]:
    """The conditions that one scenario got, by name. Another's reply differs for other reasons."""
    found: dict[tuple[int, str, str], list[dict[str, Act]]] = defaultdict(list)
    for act in (a for a in acts if a.call.probe.name in CONDITIONS and a.call.reply):
        probe = act.call.probe
        alike = found[act.run.id, probe.pointer, other_arguments(act)]
        if not alike or probe.name in alike[-1]:
            alike.append({})
        alike[-1][probe.name] = act
    return (named for alike in found.values() for named in alike)


def _truth_matters(broken: Act | None, false: Act, true: Act) -> bool:
    if true.outcome != "success" or _answer(true) == _answer(false):
        return False
    if _failed(false, true) or broken is None:
        return _failed(false, true)
    # Replies that differ on every call show nothing, so the third must fail or take a side.
    finds_more = _answer(broken) == _answer(false) and len(true.text) >= len(false.text)
    return finds_more or _failed(broken, false)


def _grammar_matters(broken: Act, false: Act, true: Act | None, usual: set[str]) -> bool:
    """With no records to find, or outside quotes, both conditions get one answer."""
    if false.outcome != "success" or _answer(broken) == _answer(false):
        return False
    is_steady = true is not None and _answer(true) == _answer(false)
    is_usual = false.gist.text in usual and not false.of(StateChange)
    return _failed(broken, false) or (is_steady and is_usual)


def _answer(act: Act) -> tuple[bool, list[str]]:
    """Equal for equal treatment, however the reply spells the argument that it repeats."""
    return is_turned_down(act.call), sorted(act.gist.text)


def _failed(act: Act, working: Act) -> bool:
    if is_turned_down(act.call):
        return True
    return act.outcome != "success" and sorted(act.gist.words) != sorted(working.gist.words)


def _carried(effect: Effect) -> list[str]:
    if isinstance(effect, StateChange):
        return [effect.path, *(delta.after or "" for delta in effect.deltas)]
    return [unquote_plus(effect.url), effect.body] if isinstance(effect, HttpRequest) else []
