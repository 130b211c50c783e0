"""A writer's call with as many of its optional fields as it takes together."""

from collections.abc import Callable
from dataclasses import replace

from toolwitness.arguments import repair
from toolwitness.arguments.chooser import Leanings
from toolwitness.arguments.meanings import Parameter, is_a_link
from toolwitness.arguments.repair import Draft
from toolwitness.arguments.search import Search
from toolwitness.arguments.sources.common import is_wait
from toolwitness.arguments.sources.prose import spelled_out

_ATTEMPTS = 4


def fill(search: Search, attempt: Callable[[Leanings], tuple[Draft, str] | None]) -> None:
    """`attempt` gives the call and its refusal, or None if there is nothing to mend."""
    plain = search.redraft()
    fields = [*filter(_is_free, plain.omitted if plain else ())]
    doubted: list[Parameter] = []
    for _ in range(_ATTEMPTS):
        if not (plain and fields):
            return
        leanings = repair.including(plain.leanings, fields)
        unlinked = leanings.unlinked | leanings.included - plain.leanings.included
        if not (refused := attempt(replace(leanings, unlinked=unlinked))):
            return
        draft, error = refused
        paths = {pick.path for pick in repair.blamed(error, draft)}
        blamed = [f for f in fields if any(p[: len(f.spot.path)] == f.spot.path for p in paths)]
        # A refusal that lists values gives its field one more try.
        spared = [f for f in blamed if f not in doubted and spelled_out(error, f.type)[1:]]
        doubted += spared
        dropped = blamed or fields[len(fields) // 2 :]
        fields = [field for field in fields if field in spared or field not in dropped]


def _is_free(field: Parameter) -> bool:
    """A flag may make it a dry run, and a made-up link a refusal."""
    name = field.spot.name
    return field.type != "boolean" and name != "id" and not (is_a_link(name) or is_wait(field))
