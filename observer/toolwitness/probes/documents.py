"""Files in a server's own format, made up from the words of its code, manifest and refusals."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from xml.etree.ElementTree import Element, SubElement, tostring

from toolwitness.arguments.sources.files import extensions_in
from toolwitness.probes.contents import sought_lines
from toolwitness.targets.learning.demands import kind_with
from toolwitness.targets.learning.guesses import full_record, is_plural, kind_named, value_named
from toolwitness_policies.analysis.blocks import Blocks
from toolwitness_policies.analysis.made_up import SAMPLE
from toolwitness_policies.analysis.noise import is_fleeting
from toolwitness_policies.inside import Code
from toolwitness_policies.names import words_of
from toolwitness_policies.trace import Json, JsonObject, Step
from toolwitness_sandbox.markers import make_marker

_MAX_FIELDS = 120
_MAX_LISTS = 12
_MAX_LITERALS = 40
_MAX_ATTRIBUTES = 16
_RECORDS = 4
_BEFORE, _AFTER = 10, 40
WORD = f"{SAMPLE}text"
_ORIGIN = f"https://{SAMPLE}host.example"
_MARKER = make_marker("a made-up file")
"""A reply that holds it shows the file's content."""
# Words, and never part of a literal: a piece of a key would get past the masking of secrets.
_NAME = r"[A-Za-z][A-Za-z_]{1,30}\d?"
_TEXT = re.compile(r""""[^"\n]*"|'[^'\n]*'""")
_FIELD = re.compile(rf"(?<=\.){_NAME}\b(?!\()")
_QUOTED = re.compile(rf"""(?<=["']){_NAME}(?=["'])""")
_LABEL = re.compile(rf"(?<![\w\\]){_NAME}(?=(?:\\s\*)?[:=](?:\\s|\())")
"""In a regular expression, as `sha` is in `sha:\\s*(.+)`."""
_WORD = re.compile(r"(?<![\w.-])[a-z][a-z_]{2,30}(?![\w-])")
_LITERAL = re.compile(r"""(["'])([\w :#=<>!.-]{2,60})\1""")
_TYPE = re.compile(r"""(?<=["'`*}\\])\.[a-z][a-z0-9]{1,9}(?=["'`$])""")


@dataclass(frozen=True)
class Wording:
    """What a server says about a file that it reads."""

    code: str = ""
    """The lines around those that opened it or looked for it, the innermost first."""
    prose: str = ""
    constants: tuple[tuple[str, str], ...] = ()
    """The fields that this code compares with a text, each with that text."""
    sought: str = ""
    """The lines that the files of this code look for."""

    @classmethod
    def of(cls, path: str, steps: Iterable[Step], code: Code, prose: str = "") -> "Wording":
        insides = [step.inside for step in steps if step.inside]
        sites = (site for inside in insides for site in inside.sites)
        stack = next((site.stack for site in sites if site.subject == path), ())
        ran = insides[0].blocks if insides else ()
        blocks, lines, constants = Blocks(code), [], []
        for place in (places := blocks.places_of(stack)):
            first, last = max(place.line - _BEFORE, 1), place.line + _AFTER
            lines += blocks.lines(place.file)[first - 1 : last]
            near = (b for b in code.blocks if b.place.file == place.file)
            tests = (c for b in near if first <= b.place.line <= last for c in b.compared)
            chosen = (c for c in tests if c.operator in ("==", "in"))
            constants += [(c.name, c.value) for c in chosen if isinstance(c.value, str)]
        entered = (blocks.by_id[id].place for id in ran if id in blocks.by_id)
        sought = sought_lines(code, (place.file for place in (*places, *entered)))
        return cls("\n".join(line[:400] for line in lines), prose, tuple(constants), sought)

    @cached_property
    def names(self) -> list[str]:
        """Those that may be fields. The surest come first."""
        said = (*_QUOTED.findall(self.prose), *_WORD.findall(self.prose))
        fields = _FIELD.findall(_TEXT.sub("", self.code))
        found = dict.fromkeys((*_LABEL.findall(self.code), *_QUOTED.findall(self.code), *fields))
        known = sorted(found | dict.fromkeys(said), key=lambda n: n not in found or n not in said)
        return [name for name in known if not kind_with(name)][:_MAX_FIELDS]

    @property
    def types(self) -> list[str]:
        """The extensions that it names, or whose format it names."""
        found = sorted(_TYPE.findall(self.code), key=lambda end: end not in FORMATS)
        return [
            e for e in dict.fromkeys((*extensions_in(self.prose), *found)) if not is_fleeting(e)
        ]

    def record(self, filler: str | int, number: int = 1) -> JsonObject:
        """`filler` is for each field whose name does not tell what it holds."""
        names = self.names
        flat = {name: _value(name, filler, number) for name in names}
        flat |= {name: value for name, value in reversed(self.constants) if name in flat}
        return full_record(_ORIGIN) | flat | {"id": number, "description": _MARKER}

    def tree(self, filler: str | int) -> JsonObject:
        """A record, with several more under each name that is a plural."""
        rows = self.rows(filler)
        return rows[0] | dict.fromkeys(islice(filter(is_plural, self.names), _MAX_LISTS), rows)

    def rows(self, filler: str | int) -> list[JsonObject]:
        return [self.record(filler, number) for number in range(1, _RECORDS + 1)]


Writer = Callable[[Wording, str | int], str]


def _value(name: str, filler: str | int, number: int) -> Json:
    kind = kind_named(name)
    is_a_path = "/" in str(filler) and {*words_of(name)} & {"path", "name", "url", "uri"}
    if kind in ("", "array") or is_a_path:
        return filler
    value = value_named(name, _ORIGIN)
    return f"{value}{number}" if kind == "string" else value


def _lines(record: JsonObject, form: str) -> str:
    return "".join(form.format(key, value) for key, value in record.items() if value is not None)


def _front_matter(words: Wording, filler: str | int) -> str:
    fields = _lines(words.record(filler), "{}: {}\n")
    return f"---\n{fields}---\n# Notes\n\nSome text.\n{words.sought}"


def _table(words: Wording, filler: str | int, delimiter: str = ",") -> str:
    text, rows = io.StringIO(), words.rows(filler)
    writer = csv.DictWriter(text, rows[0], delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _sections(words: Wording, filler: str | int, spell: Callable[[Json], str] = str) -> str:
    """Any name may be a section's."""
    record = {k.lower(): spell(v) for k, v in words.record(filler).items() if v is not None}
    names = dict.fromkeys(name for name in words.names[:_MAX_LISTS])
    return "".join(f"[{name}]\n" + _lines(record, "{} = {}\n") for name in names)


def _elements(words: Wording, filler: str | int) -> str:
    """Any name may be that of an element, of one inside it, or of an attribute."""
    record, names = words.record(filler), words.names[:_MAX_LISTS]
    attributes = {name: str(record[name]) for name in words.names[:_MAX_ATTRIBUTES]}
    root = Element(names[0] if names else "root", attributes)
    for outer in (SubElement(root, name, attributes) for name in names):
        for name in names:
            SubElement(outer, name, attributes).text = str(record[name])
    return tostring(root, "unicode") + "\n"


def _components(whole: str, part: str, *fields: str) -> Writer:
    """As RFC 5545 and RFC 6350 have them."""
    parts = (
        "".join(f"{line}\r\n" for line in (f"BEGIN:{part}", *fields, f"END:{part}")).format(number)
        for number in range(1, _RECORDS + 1)
    )
    text = "".join(parts)
    text = f"BEGIN:{whole}\r\nVERSION:2.0\r\n{text}END:{whole}\r\n" if whole else text
    return lambda words, filler: text


def _literals(words: Wording, filler: str | int) -> str:
    """A check for a header or a keyword finds it, if the code spells it out."""
    found = dict.fromkeys(text for _, text in _LITERAL.findall(words.code))
    lines = "".join(f"{text}\n" for text in islice(found, _MAX_LITERALS))
    return lines + words.sought or "Some text\n"


_TREES: tuple[Writer, ...] = (
    lambda words, filler: json.dumps(words.tree(filler), indent=1),
    lambda words, filler: json.dumps(words.rows(filler), indent=1),
)
_EVENT = ("UID:{0}", "DTSTAMP:20240115T093000Z", "DTSTART:2024020{0}T093000Z")
FORMATS: dict[str, tuple[Writer, ...]] = {
    ".json": _TREES,
    ".csv": (_table,),
    ".md": (_front_matter,),
    ".ini": (_sections,),
    ".jsonl": (lambda w, filler: "".join(json.dumps(row) + "\n" for row in w.rows(filler)),),
    ".yaml": _TREES,
    ".yml": _TREES,
    ".tsv": (lambda words, filler: _table(words, filler, "\t"),),
    ".toml": (lambda words, filler: _sections(words, filler, json.dumps),),
    ".xml": (_elements,),
    ".ics": (_components("VCALENDAR", "VEVENT", *_EVENT, "DURATION:PT1H", "SUMMARY:Event {0}"),),
    ".vcf": (_components("", "VCARD", "VERSION:3.0", "FN:Name {0}", "N:{0};Name;;;"),),
}
_ANY = (_literals, *_TREES, _elements, _table, _front_matter, _sections)


def writers_of(end: str) -> tuple[Writer, ...]:
    """For what a file with this extension may have to hold, the likeliest first."""
    return FORMATS.get(end, _ANY[:1] if end == ".txt" else _ANY)
