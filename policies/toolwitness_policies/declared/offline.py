"""A description that says "runs offline" of the tool itself, with no condition."""

import re

from toolwitness_policies.declared.prose import sentences

_WHOLLY = r"(?:(?:entirely|fully|completely|totally|strictly|always|purely|100%) )"
_NETWORK = r"(?:any |an? |the )?(?:external |outbound |outgoing )?(?:network|internet)"
_USE = r"(?: (?:access|calls?|requests?|connections?|connectivity|traffic|i/o))"
# A clause must begin with it, or it is about something else: "lists hosts that are offline".
_TRAFFIC = (
    rf"(?:{_NETWORK}{_USE}?|(?:any )?(?:external|outbound|outgoing|remote|HTTP)"
    r" (?:API |HTTP )?(?:calls|requests|connections|services|servers|APIs))"
)
_MACHINE = r"leaves (?:your|this|the) (?:machine|computer|device)"
_SAYS = re.compile(
    r"(?:(?:it|everything|all \w+|(?:this|the) (?:tool|server|search|lookup|analysis)) )?"
    rf"{_WHOLLY}?(?:"
    rf"(?:runs?|works?|operates?|is|(?:is )?(?:done|computed)) {_WHOLLY}?(?:locally )?"
    rf"(?:offline|(?:without|with no) {_TRAFFIC})"
    r"|offline(?:[- ]only)?$"
    rf"|(?:(?:makes|uses|needs|requires|performs|sends) )?no {_TRAFFIC}"
    r"(?: (?:is|are))?(?: (?:ever )?(?:needed|required|made|used))?$"
    r"|(?:never|does not|doesn't) (?:use|need|require|make|touch|contact|access|reach|connect|call"
    rf"|sends? (?:any )?\w+ (?:over|to))\w*(?: to)? {_TRAFFIC}$"
    rf"|(?:nothing|no data) (?:ever )?(?:{_MACHINE}|is sent (?:anywhere|to any server))$"
    r")",
    re.I,
)
_THROUGHOUT = re.compile(r"\b(?:entirely|fully|completely|100%) offline$", re.I)
_CLAUSE_END = re.compile(r"[,;:()\[\]\u2013—]| - | and ")
_CONDITION = re.compile(
    r"\b(?:if|when|whenever|unless|after|once|until|except|but|otherwise|or|also|too|can|may|mode"
    r"|default|cached?|falls?|fallback|first|online|whether|while|provided|apart|only (?:for|with)"
    r"|sandbox\w*|containers?|errors?|fails?|raises?|status|option\w*)\b|\?|=",
    re.I,
)
_DENIED = re.compile(r"\b(?:not|never|no longer|\w+n't|that|which|who|are|go\w*|takes?)\b", re.I)


def says_offline(text: str) -> str:
    """The sentence, or empty."""
    for sentence in sentences(text.replace("\u2019", "'")):
        if _CONDITION.search(sentence):
            continue
        clauses = [part.strip(" \t.!*_-") for part in _CLAUSE_END.split(sentence)]
        for clause in clauses:
            # A lone word in a list is a value: "active, idle, offline".
            is_a_value = clause.lower() == "offline" and "," in sentence
            if _SAYS.match(clause) and not is_a_value:
                return sentence
            if _THROUGHOUT.search(clause) and not _DENIED.search(clause):
                return sentence
    return ""
