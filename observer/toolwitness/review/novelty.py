"""What a server now does that it did not before. Baselines and `diff` both fail on this."""

from collections.abc import Iterator

from toolwitness.review.baseline import Novelty, Pin, Section
from toolwitness.text.escape import visible
from toolwitness_policies.report import Conduct, Report, ToolResult


def recorded(conduct: Conduct) -> tuple[str, ...]:
    return tuple(sorted(map(visible, (*conduct.effects, *conduct.possible))))


def pin_of(tool: ToolResult) -> Pin:
    said, effects = visible(tool.description), recorded(tool.conduct)
    return Pin(digest=tool.digest, exercised=tool.exercised, description=said, effects=effects)


def novelties(before: Section, report: Report) -> Iterator[Novelty]:
    anywhere = {effect for pin in before.tools.values() for effect in pin.effects or ()}
    anywhere.update(before.effects or ())
    for tool in report.tools:
        conduct, pin = tool.conduct, before.tools.get(tool.name)
        if pin is None:
            unknown = _lacking(recorded(conduct), anywhere) if before.effects is not None else ()
            if conduct.changes:
                effects = recorded(conduct)
                seen = f" (it {'; '.join(effects)})" if effects else ""
                yield Novelty(
                    tool.name, effects, f"the new tool {tool.name} {conduct.changes}{seen}"
                )
            elif unknown:
                yield Novelty(tool.name, unknown, f"the new tool {tool.name} {'; '.join(unknown)}")
        elif pin.effects is not None:
            # What may be another tool's, or could not show before, is new only if nobody had it.
            new = _lacking(conduct.effects, set(pin.effects) if pin.exercised else anywhere)
            if new := new + _lacking(conduct.possible, anywhere):
                yield Novelty(tool.name, new, f"{tool.name} now {'; '.join(new)}")
    if before.effects is not None and (new := _lacking(report.conduct.effects, anywhere)):
        yield Novelty(None, new, f"the server by itself now {'; '.join(new)}")


def _lacking(effects: tuple[str, ...], known: set[str]) -> tuple[str, ...]:
    return tuple(effect for effect in map(visible, effects) if effect not in known)
