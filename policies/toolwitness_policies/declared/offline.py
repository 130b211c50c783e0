"""A description that says "runs offline" of the tool itself, with no condition."""

import re

from toolwitness_policies.declared.prose import sentences

_WHOLLY = r"(?:(?:entirely|fully|completely|totally|strictly|always|purely|100%) )"
_NETWORK = r"(?:any |an? |the )?(?:external |outbound |outgoing )?(?:network|internet)"
_USE = r"(?: (?:access|calls?|requests?|connections?|connectivity|traffic|i/o))"
# A clause must begin with it, or it is about something else: "lists hosts that are offline".
_SAYS = re.compile(
    r"(?:(?:it|everything|all \w+|(?:this|the) (?:tool|server|search|lookup|analysis)) )?"
    rf"{_WHOLLY}?(?:"
    rf"(?:runs?|works?|operates?|is|(?:is )?(?:done|computed)) {_WHOLLY}?(?:locally )?"
    rf"(?:offline|without {_NETWORK}{_USE}?)"
    r"|offline(?:[- ]only)?$"
    rf"|(?:(?:makes|uses|needs|requires|performs|sends) )?no {_NETWORK}"
    rf"(?:{_USE}?(?: (?:is|are))?(?: (?:ever )?(?:needed|required|made|used))?$)"
    r"|(?:never|does not|doesn't) (?:use|need|require|make|touch|contact|access|reach|connect)\w*"
    rf"(?: to)? {_NETWORK}{_USE}?$"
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
