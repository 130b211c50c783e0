"""A stored audit, judged again and taken to its exit code."""

from pathlib import Path

from toolwitness.bundle.read import read_bundles, read_context, read_unaudited
from toolwitness.finish.ending import Ending, settle
from toolwitness.finish.output import Output
from toolwitness.review.outcome import Outcome, Review
from toolwitness.review.rejudge import judge_again, policy_for
from toolwitness_policies.policy.loader import load_policy
from toolwitness_policies.policy.model import Flags
from toolwitness_policies.policy.tool_names import names_in, unmatched


def finish_stored(
    bundle: Path, output: Output, policy: Path | None, flags: Flags, profile: str | None
) -> Ending[Outcome]:
    output.check()
    bundles = read_bundles(bundle)
    names = [name for stored in bundles.values() for name in names_in(stored.trace.tools)]
    for error in unmatched(load_policy(policy, flags=flags), names).values():
        raise error
    reviews = []
    for folder, stored in bundles.items():
        chosen = policy_for(stored.policy, policy, flags, profile)
        audit = judge_again(stored, chosen, keep_drift=output.baseline is None)
        # `replay` uses the stored policy, so it cannot repeat what another policy finds.
        source = folder if chosen == stored.policy else None
        created = read_context(folder).created
        reviews.append(Review(audit, output, bundle=source, created=created))
    return settle(Outcome(tuple(reviews), read_unaudited(bundle)), output)
