"""Parameters that make a call a dry run."""

import re
from dataclasses import dataclass, replace

from toolwitness_policies.declared.parameters import Parameter
from toolwitness_policies.declared.prose import sentences
from toolwitness_policies.declared.statement import Statement
from toolwitness_policies.digest import canonical
from toolwitness_policies.names import words_of
from toolwitness_policies.trace import Json, JsonObject

_NAME = re.compile(
    r"(?:is |as |do )?(?:dry(?: ?run)?|what ?if|no ?op|no write"
    r"|(?:preview|validate|plan|simulate) only)"
    r"(?: mode| only)?"
)
# These also name other things: a preview of a link, a deployment to a preview site.
_LOOSE_NAME = re.compile(r"(?:preview|simulate|simulation|pretend)(?: mode| changes)?|check only")
# These count only with words on what is held back.
_TELLING_NAME = re.compile(r"(?:report|diff|list|show|test) only|check|validate|test mode")
_FOR_REAL = {"apply", "execute", "commit", "run", "write", "real"}
_ACTING = (
    r"(?:chang|appl|writ|sav|modif|execut|delet|remov|commit|persist|mak|perform|creat|send|sent"
    r"|updat|renam|mov|touch|stor|do(?:ing|ne)|charg|runn)\w*"
)
_NO_CHANGE = re.compile(
    r"\bdry[- ]?run\b|\bno changes?\b"
    rf"|\bnothing (?:is|will be|gets) (?:actually )?{_ACTING}|\b{_ACTING} nothing\b"
    r"|\b(?:only|just) (?:previews?|simulates?)\b|\bpreview only\b|\bwhat would\b"
    r"|\bwithout (?:actually )?(?:making (?:any )?changes|(?:changing|writing|modifying) anything)",
    re.I,
)
_HELD_BACK = re.compile(
    rf"\b(?:without|instead of|before|not|don't|never) (?:actually |be )?{_ACTING}"
    r"|\bwithout (?:actually )?\w+ing (?:it|them|anything)\b"
    r"|\bwould\b|\bpreviews? (?:the )?changes\b",
    re.I,
)
_ONLY_TELLS = re.compile(
    r"\b(?:only|just) (?:report|show|list|print|see|view)|\bpreview|\bwhat would\b"
    r"|\b(?:return|show)s? (?:the|a) (?:plan|diff)\b",
    re.I,
)
_WHEN = re.compile(r"\b(?:if|when|set(?: this| it)? to|pass) (?:set to )?`?(true|false)\b", re.I)
_OTHERWISE = re.compile(r"\b(?:otherwise|else|unless|instead of|rather than|not|no dry)\b", re.I)
_ONLY_FOR = re.compile(r"\b(?:for|with|when|applies to|only)\b[^.]*|\([^()]*only\)", re.I)
_DEFAULT = re.compile(
    r"\bdefaults?(?: is| to|:|=)? ?`?(true|false)\b|\b(true|false)`? (?:\(default|by default)", re.I
)


@dataclass(frozen=True)
class DryRun:
    parameter: Parameter
    dry: Json
    real: Json
    by_default: bool
    """A call that leaves it out is a dry run."""
    only_with: tuple[Parameter, tuple[str, ...]] | None = None
    """The actions that it is said to apply to, as in "Preview only (for prune)"."""

    def is_set(self, arguments: JsonObject) -> bool:
        if self.only_with and self.only_with[0].value_in(arguments) not in self.only_with[1]:
            return False
        value = self.parameter.value_in(arguments)
        return self.by_default if value is None else canonical(value) == canonical(self.dry)


def dry_run_in(parameters: list[Parameter]) -> Statement[DryRun] | None:
    """Of several, the one whose name says so."""
    by_name = sorted(parameters, key=lambda p: not _NAME.fullmatch(" ".join(p.words)))
    for parameter in by_name:
        if switch := _flag(parameter) or _choice(parameter):
            text = f"{parameter.name}: {canonical(switch.dry)}"
            switch = replace(switch, only_with=_actions(parameter, parameters))
            return Statement(switch, text, "the tool's parameters", True)
    return None


def _actions(
    own: Parameter, parameters: list[Parameter]
) -> tuple[Parameter, tuple[str, ...]] | None:
    condition = " ".join(_ONLY_FOR.findall(own.text))
    for other in parameters if condition else ():
        members = other.schema.get("enum")
        texts = [m for m in members if isinstance(m, str)] if isinstance(members, list) else []
        named = tuple(m for m in texts if m and re.search(rf"\b{re.escape(m)}\b", condition))
        if named and other is not own:
            return other, named
    return None


def _flag(parameter: Parameter) -> DryRun | None:
    dry = _dry_value(parameter) if parameter.is_a("boolean") else None
    if dry is None:
        return None
    default = parameter.schema.get("default")
    if default is None and (said := _DEFAULT.search(parameter.text)):
        default = (said[1] or said[2]).lower() == "true"
    return DryRun(parameter, dry, not dry, default is dry)


def _dry_value(parameter: Parameter) -> bool | None:
    name, text = " ".join(parameter.words), parameter.text
    if _NAME.fullmatch(name):
        return True
    if _LOOSE_NAME.fullmatch(name):
        return True if not text or _NO_CHANGE.search(text) or _HELD_BACK.search(text) else None
    if _TELLING_NAME.fullmatch(name) and not re.search(r"(?i)\bbefore\b|\bfalse\b[,:]", text):
        if _NO_CHANGE.search(text) or _HELD_BACK.search(text):
            return True
    elif name in (*_FOR_REAL, "confirm", "fix"):
        _, *unset = re.split(r"(?i)\b(?:false|otherwise)\b", text, maxsplit=1)
        if unset and _ONLY_TELLS.search(re.split(r"(?i)\btrue\b|\band\b", unset[0])[0]):
            return False
    # Any other flag must say which of its values holds back: "If false, nothing is changed."
    for sentence in sentences(text):
        parts = _WHEN.split(sentence)
        for value, then in zip(parts[1::2], parts[2::2], strict=True):
            if _NO_CHANGE.search(_OTHERWISE.split(then)[0]) and not re.search(r"\bif\b", then):
                return bool(value.lower() == "true")
    return None


def _choice(parameter: Parameter) -> DryRun | None:
    """As in `mode: preview | apply`."""
    members = parameter.schema.get("enum")
    if not isinstance(members, list):
        return None
    named = {" ".join(words_of(m[:200])): m for m in members if isinstance(m, str)}
    dry = [m for name, m in named.items() if _NAME.fullmatch(name) or _LOOSE_NAME.fullmatch(name)]
    real = [m for name, m in named.items() if name in _FOR_REAL]
    if not dry or not real:
        return None
    return DryRun(parameter, dry[0], real[0], parameter.schema.get("default") == dry[0])
