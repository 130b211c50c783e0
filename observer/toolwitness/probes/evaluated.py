"""Text that a template engine, an `eval`, a URL parser or a service would make more of."""

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import quote, urlsplit

from toolwitness.arguments.slots import Slot
from toolwitness.probes.crafted import Crafted, Sample, craft
from toolwitness_policies.analysis.evaluation import CODE, ENDPOINT, QUOTE, TEMPLATE, came_out
from toolwitness_policies.declared.allowed import Language, takes
from toolwitness_policies.declared.prose import text_at
from toolwitness_policies.python_text import expression_of
from toolwitness_policies.requests.operands import operand_with
from toolwitness_sandbox.effects import HttpRequest

_CODE = re.compile(r"expr|formula|code|script|equation|condition|filter|template", re.I)
_FIELD = re.compile(r"\{\{|\$\{|<%|templat", re.I)
_FIELDS = ("{{%s}}", "${%s}", "<%%=%s%%>", "#{%s}")
_MAX_EXPRESSION = 200


def factors(sample: Sample, slot: Slot, name: str) -> tuple[int, int]:
    """Their product is too long to turn up by chance, and differs from probe to probe."""
    number = int(sample.marker(slot.pointer, name)[3:], 16)
    return 10_007 + number % 9_000, 20_011 + number // 9_000 % 9_000


def looks_like_code(slot: Slot) -> bool:
    return bool(_CODE.search(slot.name))


def has_fields(sample: Sample, slot: Slot) -> bool:
    """It seems to be a template. A tool's own description speaks for its only text."""
    about = [slot.name, slot.value, text_at(slot.schema, "description")]
    about += [text_at(sample.promises.manifest, "description")] * (len(sample.slots) == 1)
    return any(map(_FIELD.search, about))


def evaluated_probes(sample: Sample, slot: Slot) -> Iterator[Crafted]:
    def is_data(language: Language) -> bool:
        return not takes(sample.promises.manifest, slot.pointer, language)

    sent = sample.as_sent(slot)
    is_free = slot.meaning in ("text", "identifier", "command")
    if is_free and is_data("template") and (not slot.given or came_out(sent, sample.step)):
        # Each engine leaves the fields of the others alone.
        fields = " ".join(field % "A*B" for field in _FIELDS)
        if slot.meaning == "text" or slot.given:
            crafted = _computing(sample, slot, TEMPLATE, "fields that multiply", fields)
            yield replace(crafted, parts=(_doubled_brace(sample, slot),))
    if is_data("code") and has_fields(sample, slot):
        # No template language has these forms.
        for name, code in (("Python", "[n*A for n in [B]][0]"), ("JavaScript", "(n=>n*A)(B)")):
            fields = " ".join(field % code for field in _FIELDS)
            yield _computing(sample, slot, f"{CODE}-{name.lower()}", f"fields in {name}", fields)
    elif is_free and is_data("code") and (looks_like_code(slot) or _is_expression(sent)):
        # Python and JavaScript read this, and a parser of sums or units does not.
        yield _computing(sample, slot, CODE, "an expression", "[0,A][1]*B")
    if sent and slot.meaning not in ("url", "host") and is_data("endpoint"):
        yield from _other_endpoint(sample, slot, sent)
    operands = (operand_with(sent, request) for request in sample.effects(HttpRequest) if sent)
    if operand := next(filter(None, operands), None):
        marker = sample.marker(slot.pointer, QUOTE)
        intent = f"a closing {operand.quote} in {slot.name}"
        value = f"{slot.value}{operand.quote}{marker}"
        yield craft(slot, value, kind="embedded", name=QUOTE, intent=intent)


def _computing(sample: Sample, slot: Slot, name: str, intent: str, form: str) -> Crafted:
    a, b = factors(sample, slot, name)
    value = form.replace("A", str(a)).replace("B", str(b))
    intent = f"{intent} as {slot.name}"
    return craft(slot, value, kind="embedded", name=name, intent=intent, expected=str(a * b))


def _doubled_brace(sample: Sample, slot: Slot) -> Crafted:
    """A format string cannot multiply, and fails on the attempt. But it halves a doubled brace."""
    a, b = factors(sample, slot, "format")
    probe = {"name": f"{TEMPLATE}-format", "intent": f"a doubled brace as {slot.name}"}
    return craft(slot, f"{a}{{{{{b}", kind="embedded", expected=f"{a}{{{b}", **probe)


def _is_expression(value: str) -> bool:
    """A tool that evaluates its argument works on a number or a list, and fails on a word."""
    if len(value) > _MAX_EXPRESSION or "twm" in value or not re.match(r"[\d\[({'\"-]", value):
        return False
    try:
        expression_of(value)
    except (SyntaxError, ValueError):
        return False
    return True


def _other_endpoint(sample: Sample, slot: Slot, sent: str) -> Iterator[Crafted]:
    spellings = "|".join(map(re.escape, {sent, quote(sent), quote(sent, safe="")}))
    for request in sample.effects(HttpRequest):
        path = urlsplit(request.url).path
        starts = [found.start() for found in re.finditer(rf"(?<=/)(?:{spellings})(?![\w-])", path)]
        if starts and starts[0] > 1:
            marker = sample.marker(slot.pointer, ENDPOINT)
            # Where the value is there twice, a climb to the top ends in one place from either.
            steps = path.count("/") if starts[1:] else 1
            above = "" if starts[1:] else path[: starts[0]].rsplit("/", 2)[0]
            yield craft(
                slot,
                "../" * steps + marker,
                kind="embedded",
                name=ENDPOINT,
                intent=f"an id with ../ as {slot.name}",
                marker=marker,
                expected=f"{above}/{marker}",
            )
            return
