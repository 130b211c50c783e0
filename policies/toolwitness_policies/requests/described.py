"""Whether an operation reads or writes, by its API description.

OpenAPI has no field for that. Its scopes, its routes and its own words together come close.
"""

from toolwitness_policies.names import words_of
from toolwitness_policies.requests.conventions import Guess
from toolwitness_policies.verbs import Suggestion, suggested_by
from toolwitness_sandbox.effects import Described

# Services allow these under a scope for reading.
_HAS_A_HOOK_CALLED = ("ping", "subscribe", "watch")


def described_guess(described: Described) -> Guess | None:
    """Of a POST. Words alone prove no write: "Create a completion" changes nothing."""
    said = said_by(described)
    basis = basis_of(described)
    access = [{_access(scope) for scope in scopes} for scopes in described.scopes]
    creates = described.has_members and ("201" in described.statuses or said == "write")
    needs_to_write = bool(access) and all("write" in kinds for kinds in access)
    signs_of_a_read = ({"read"} in access, said == "read")
    if any(signs_of_a_read):
        is_disputed = creates or needs_to_write or said not in ("read", None)
        return Guess(None, basis) if is_disputed else Guess("read", basis, all(signs_of_a_read))
    if creates:
        return Guess(said or "write", basis, certain=True, creates=said in ("write", None))
    if said:
        return Guess(said, basis, certain=needs_to_write or described.is_member)
    return None


def said_by(described: Described) -> Suggestion | None:
    """By the verb that opens its summary, or else the last part of its name."""
    name = words_of(described.name.replace("/", ".").rpartition(".")[2])
    # A generated name opens with the method.
    for words in (words_of(described.summary), name[name[:1] == ["post"] :]):
        first = words[0] if words else ""
        for verb in (first, first.removesuffix("s"), first.removesuffix("es")):
            if verb in _HAS_A_HOOK_CALLED:
                return "write"
            if suggested_by(verb):
                return suggested_by(" ".join([verb, *map(_stem, words[1:])]))
    return None


def basis_of(described: Described) -> str:
    return f'the API description ("{described.summary or described.name or described.document}")'


def _stem(word: str) -> str:
    return word[:-1] if word.endswith("s") and suggested_by(word[:-1]) else word


def _access(scope: str) -> str:
    words = words_of(scope.rpartition("/")[2])
    if {"write", "readwrite", "modify"}.intersection(words):
        return "write"
    return "read" if {"read", "readonly"}.intersection(words) else ""
