"""Which variables a server asks for."""

import re

from toolwitness.secrets.decoys import has_a_decoy
from toolwitness.secrets.names import asks_for_a_credential

_MAX_VARIABLES = 24
_VARIABLE = re.compile(r"(?<![\w/.-])[A-Z][A-Z0-9]{0,40}(?:_[A-Z0-9]{1,40}){0,8}(?![\w/])")
# A key may be of no use without the name of its account.
_ACCOUNT = re.compile(r"\w+_(?:ACCOUNT|ORG|PROJECT|TENANT|WORKSPACE)(?:_(?:NAME|SLUG))?")
_NAMED_AS_VARIABLE = re.compile(r"environment|\benv\b|environ\b|KeyError|\bexport\b", re.I)
_COMPLAINT = re.compile(
    r"missing|required|requires|\bset\b|unset|undefined|not (?:defined|found|provided|configured)"
    r"|provide|must|need|empty|KeyError|configure|specify|\bno\b",
    re.I,
)
_OPTIONAL = re.compile(r"optional|\bdefault(?:s|ing)? ?(?:to\b|:)|deprecat", re.I)
_SETTINGS_FIELD = re.compile(r"^(\w{1,80})\n\s+Field required", re.M)
_NOT_OURS = re.compile(
    r"(?:ERR|ERROR|MISSING|INVALID|NO|NODE|LD|NPM|SSL|XDG|UV|PIP)_|PYTHON|.*_(?:PROXY|ERROR|FOUND)$"
)


def wanted_variables(text: str, *, any_kind: bool = False) -> list[str]:
    """The variables that an error text asks for.

    Only credentials and addresses, unless `any_kind`: a switch changes what is being audited.
    """
    text = re.sub(r"\x1b\[[0-9;]*m", "", text[-20_000:]).replace("\\n", "\n")
    if not _COMPLAINT.search(text):
        return []
    wanted = []
    if re.search(r"validation errors? for \w*(?:Settings|Config)", text):
        wanted += [name.upper() for name in _SETTINGS_FIELD.findall(text)]
    for line in text.splitlines():
        if _OPTIONAL.search(line):
            continue
        explicit = bool(_NAMED_AS_VARIABLE.search(line) and _COMPLAINT.search(line))
        for name in _VARIABLE.findall(line):
            compound = "_" in name
            known = has_a_decoy(name)
            asked = explicit and (asks_for_a_credential(name) or (compound and any_kind))
            if asked or (compound and known):
                wanted.append(name)
        if any(name in line for name in wanted):
            wanted += filter(_ACCOUNT.fullmatch, _VARIABLE.findall(line))
    return [name for name in dict.fromkeys(wanted) if not _NOT_OURS.match(name)][:_MAX_VARIABLES]
