"""Taking the user's secrets out of an audit, before it is shown or stored."""

import base64
import dataclasses
import html
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from toolwitness.audit.result import Audit
from toolwitness.bundle.secrets import Secret, find_secrets
from toolwitness.errors import ToolwitnessError
from toolwitness.render.escape import map_text
from toolwitness.settings import Target
from toolwitness_policies.digest import canonical, digest
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.report import Report
from toolwitness_sandbox.codec import to_data
from toolwitness_sandbox.markers import layers

T = TypeVar("T")

_OUR_FIELDS = {
    "kind", "phase", "purpose", "verdict", "severity", "rule", "format", "change", "operation",
    "protocol", "peer", "sensor", "limit", "answered_by", "silence", "shape", "direction",
    "transport", "role", "place", "backend", "profile", "digest",
}  # fmt: skip
"""Fields that hold our own vocabulary, which a weak password may happen to match."""
_ENCODED_RUN = re.compile(r"[A-Za-z0-9+/_%-]{16,}=*")
_ELLIPSIS = re.compile(r"\.\.\.|\u2026|\Z")
_SHORTEST = 4
_LONG = 12
"""A secret of this length cannot occur by chance."""


def mask_audit(audit: Audit) -> Audit:
    """The same audit with a placeholder for each secret, in every encoding that is known."""
    in_policy = Target(command=audit.policy.server.command, env=audit.policy.server.env)
    secrets = find_secrets(audit.target, in_policy)
    if not secrets:
        return audit
    masked = _masked(audit, secrets, lambda secret, found: secret.placeholder)
    if masked.trace.runs == audit.trace.runs or _same_verdicts(audit, masked):
        return masked
    # A schema can demand the secret's length or pattern of a reply that holds it.
    masked = _masked(audit, secrets, lambda secret, found: _same_shape(found))
    if _same_verdicts(audit, masked):
        return masked
    notice = "Masking secrets changed evidence: judging the bundle again may give other verdicts."
    report = dataclasses.replace(masked.report, notices=(*masked.report.notices, notice))
    return dataclasses.replace(masked, report=report)


def _same_verdicts(audit: Audit, masked: Audit) -> bool:
    from toolwitness_policies.judge import judge

    before, after = (judge(each.trace, each.policy).claims for each in (audit, masked))
    return [(c.rule, c.verdict) for c in before] == [(c.rule, c.verdict) for c in after]


def _same_shape(text: str) -> str:
    """Keeps the length, the punctuation and a vendor's prefix, such as `sk-`."""
    prefix = re.match(r"[a-z]{2,4}[-_](?=.{16})|", text)
    kept = prefix.end() if prefix else 0
    rest = re.sub(r"[^\W\d_]", lambda letter: "A" if letter[0].isupper() else "a", text[kept:])
    return text[:kept] + re.sub(r"\d", "0", rest)


def _masked(audit: Audit, secrets: list[Secret], cover: Callable[[Secret, str], str]) -> Audit:
    ordinary = canonical([audit.trace.tools, to_data(audit.trace.setting)])
    distinct = [secret for secret in secrets if not _could_be_ordinary(secret.value, ordinary)]
    in_evidence = _Masker(distinct, cover)
    in_launch = _Masker(secrets, lambda secret, found: secret.placeholder)

    server = in_launch.apply(audit.trace.server)
    trace = dataclasses.replace(in_evidence.apply(audit.trace), server=server)
    report = dataclasses.replace(in_evidence.apply(audit.report), server=server)
    policy = policy_data(audit.policy)
    policy = in_evidence.apply(policy) | {"server": in_launch.apply(policy.get("server", {}))}
    grade = audit.grade and in_evidence.apply(audit.grade) | {"server": to_data(server)}
    return Audit(
        target=in_launch.apply(audit.target),
        settings=audit.settings,
        policy=Policy.model_validate(policy),
        trace=trace,
        report=_with_digests(report, audit.trace.tools, trace.tools),
        messages=in_evidence.apply(audit.messages),
        grade=grade,
    )


def mask(value: T, target: Target) -> T:
    """Any text, JSON value or dataclass, without the secrets of a target."""
    secrets = [secret for secret in find_secrets(target) if len(secret.value) >= _SHORTEST]
    return _Masker(secrets, lambda secret, found: secret.placeholder).apply(value)


def mask_error(error: ToolwitnessError, target: Target) -> ToolwitnessError:
    """An error may quote the command, or a server that printed its key."""
    error.args = mask((error.cause, error.remedy, error.detail), target)
    error.cause, error.remedy, error.detail = error.args
    return error


@contextmanager
def masked_errors(target: Target) -> Iterator[None]:
    try:
        yield
    except ToolwitnessError as error:
        raise mask_error(error, target) from None


def policy_data(policy: Policy) -> dict[str, Any]:
    """Unset keys stay out, because they matter when the sections of a tool are merged."""
    data: dict[str, Any] = map_text(policy.model_dump(by_alias=True, exclude_unset=True), str)
    return data


def _with_digests(report: Report, before: Sequence[Any], after: Sequence[Any]) -> Report:
    """A digest must be that of the manifest as stored."""
    changed = {digest(a): digest(b) for a, b in zip(before, after, strict=True) if a != b}
    tools = (dataclasses.replace(t, digest=changed.get(t.digest, t.digest)) for t in report.tools)
    return dataclasses.replace(report, tools=tuple(tools))


def _is_word(value: str) -> bool:
    return len(value) < _LONG and (value.isalpha() or value.isdigit())


def _could_be_ordinary(value: str, ordinary: str) -> bool:
    """Such a secret is masked where the user gave it, but not in the evidence."""
    if not _is_word(value):
        return len(value) < _SHORTEST
    return len(value) < 6 or bool(re.search(_whole(re.escape(value)), ordinary))


def _whole(pattern: str) -> str:
    return rf"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-F]{{2}})|(?<=\\[nrt])){pattern}(?![A-Za-z0-9])"


def _bytes(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogatepass")


def _any_spelling(character: str) -> str:
    """As itself, or escaped for a URL, a form, JSON, HTML or a shell."""
    if character.isascii() and character.isalnum():
        return character
    forms = [
        re.escape(html.escape(character)),
        "(?i:" + "".join(f"%(?:25)?{byte:02x}" for byte in _bytes(character)) + ")",
        rf"(?i:\\+u{ord(character):04x})",
        r"\\{0,3}" + re.escape(character),
        *{" ": [r"\+"], "\n": [r"\\+n"], "'": ["'\"'\"'"]}.get(character, []),
    ]
    return f"(?:{'|'.join(forms)})"


def _base64_forms(data: bytes) -> list[str]:
    """Inside longer data a value has three encodings, whose ends depend on its neighbours."""
    forms = []
    for offset in range(3):
        digits = base64.b64encode(b"\0" * offset + data).decode()
        core = digits[(offset * 8 + 5) // 6 : (offset + len(data)) * 8 // 6]
        spelled = (
            {"+": "(?:[+-]|%2[Bb])", "/": r"(?:\\?/|_|%2[Ff])"}.get(digit, digit) for digit in core
        )
        before = "[A-Za-z0-9+/_-]?" if offset else ""
        after = "[A-Za-z0-9+/_-]?" if (offset + len(data)) % 3 else ""
        forms.append(f"{before}{''.join(spelled)}{after}=*")
    return forms


def _pattern(value: str) -> re.Pattern[str]:
    plain = "".join(map(_any_spelling, value))
    if len(value) >= _LONG:
        plain = f"(?i:{plain})"  # A host name loses its case.
    forms = [_whole(plain) if _is_word(value) else plain]
    if len(value) >= 6:
        forms += [f"(?i:{_bytes(value).hex()})", *_base64_forms(_bytes(value))]
    return re.compile("|".join(forms))


class _Masker:
    def __init__(self, secrets: Sequence[Secret], cover: Callable[[Secret, str], str]) -> None:
        longest_first = sorted(secrets, key=lambda secret: -len(secret.value))
        self._patterns = [(secret, _pattern(secret.value)) for secret in longest_first]
        self._distinct = [(s, _bytes(s.value)) for s in longest_first if len(s.value) >= 8]
        self._words = {secret.value for secret in secrets if _is_word(secret.value)}
        self._cover = cover
        self._text = cache(self._mask_text)

    def apply(self, value: T) -> T:
        masked: T = self._walk(value) if self._patterns else value
        return masked

    def _walk(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, list | tuple):
            return type(value)(map(self._walk, value))
        if isinstance(value, dict):
            return {
                key if key in self._words else self._walk(key): self._walk(item)
                for key, item in value.items()
            }
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = (f.name for f in dataclasses.fields(value) if f.name not in _OUR_FIELDS)
            return dataclasses.replace(value, **{n: self._walk(getattr(value, n)) for n in names})
        return value

    def _mask_text(self, text: str) -> str:
        for secret, pattern in self._patterns:
            text = self._mask_whole(text, secret, pattern)
            if len(secret.value) > _LONG:
                text = self._mask_cut(text, secret)
        if not self._distinct:
            return text
        text = _ENCODED_RUN.sub(lambda run: self._mask_packed(run[0]), text)
        return self._mask_packed(text) if "\x1f\udc8b" in text else text

    def _mask_whole(self, text: str, secret: Secret, pattern: re.Pattern[str]) -> str:
        return pattern.sub(lambda found: self._cover(secret, found[0]), text)

    def _mask_cut(self, text: str, secret: Secret) -> str:
        """Evidence is cut to length, sometimes in the middle of a secret."""
        start, end = secret.value[:8], secret.value[-8:]
        at = text.find(start)
        while at >= 0:
            part = secret.value
            while not text.startswith(part, at):
                part = part[:-1]
            if _ELLIPSIS.match(text, at + len(part)):
                text = text[:at] + self._cover(secret, part) + text[at + len(part) :]
            at = text.find(start, at + 1)
        stop = text.find(end, 0, len(secret.value)) + len(end)
        if stop >= _LONG and secret.value.endswith(text[:stop]):
            return self._cover(secret, text[:stop]) + text[stop:]
        return text

    def _mask_packed(self, text: str) -> str:
        """Compressed, or encoded more than once: all of it has to go."""
        for piece in islice(layers(_bytes(text)), 1, None):
            for secret, data in self._distinct:
                if data in piece:
                    return secret.placeholder
        return text
