"""`toolwitness report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from toolwitness.cli.groups import PolicyOptions, ReportOptions, with_groups


@with_groups
def command(
    bundle: Annotated[Path, Argument(metavar="BUNDLE", help="A folder that --out wrote.")],
    terms: PolicyOptions,
    report: ReportOptions,
) -> None:
    """Judge and render a stored run again, without the server.

    The stored policy applies unless --policy replaces it. --profile and the scope options
    change whichever applies.
    """
    from toolwitness.bundle.read import read_bundles, read_context, read_unaudited
    from toolwitness.bundle.rejudge import judge_again, policy_for
    from toolwitness.cli.finish import conclude
    from toolwitness.render.review import Outcome, Review
    from toolwitness_policies.policy.loader import load_policy
    from toolwitness_policies.policy.tool_names import names_in, unmatched

    output = report.output()
    output.check()
    reviews = []
    bundles = read_bundles(bundle)
    names = [name for stored in bundles.values() for name in names_in(stored.trace.tools)]
    for error in unmatched(load_policy(terms.path, flags=terms.flags()), names).values():
        raise error
    for folder, stored in bundles.items():
        chosen = policy_for(stored.policy, terms.path, terms.flags(), terms.profile)
        audit = judge_again(stored, chosen, keep_drift=output.baseline is None)
        # `replay` uses the stored policy, so it cannot repeat what another policy finds.
        source = folder if chosen == stored.policy else None
        created = read_context(folder).created
        reviews.append(Review(audit, output.gate, bundle=source, created=created))
    raise Exit(conclude(Outcome(tuple(reviews), read_unaudited(bundle)), output))
