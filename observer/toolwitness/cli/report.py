"""`toolwitness report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from toolwitness.cli import options


def command(
    bundle: Annotated[Path, Argument(metavar="BUNDLE", help="A folder that --out wrote.")],
    policy: options.PolicyPath = None,
    profile: options.Profile = None,
    allow_host: options.AllowHost = None,
    allow_path: options.AllowPath = None,
    expect_read_only: options.ExpectReadOnly = None,
    format: options.OutputFormat = options.Format.TEXT,
    verbose: options.Verbose = False,
    baseline: options.Baseline = None,
    update_baseline: options.UpdateBaseline = False,
    fail_on: options.FailOn = options.Level.LOW,
    strict: options.Strict = False,
    min_exercised: options.MinExercised = None,
) -> None:
    """Judge and render a stored run again, without the server.

    The stored policy applies unless --policy replaces it. --profile and the scope options
    change whichever applies.
    """
    from toolwitness.bundle.read import read_bundles, read_context
    from toolwitness.bundle.rejudge import judge_again, policy_for
    from toolwitness.cli.finish import Output, conclude
    from toolwitness.render.review import Outcome, Review
    from toolwitness_policies.policy.model import Flags

    output = Output(
        format=format,
        verbose=verbose,
        baseline=baseline,
        update_baseline=update_baseline,
        fail_on=fail_on,
        strict=strict,
        min_exercised=min_exercised,
    )
    output.check()
    flags = Flags(
        hosts=tuple(allow_host or ()),
        paths=tuple(allow_path or ()),
        read_only=tuple(expect_read_only or ()),
    )
    reviews = []
    for folder, stored in read_bundles(bundle).items():
        chosen = policy_for(stored.policy, policy, flags, profile)
        audit = judge_again(stored, chosen, keep_drift=baseline is None)
        # `replay` uses the stored policy, so it cannot repeat what another policy finds.
        source = folder if chosen == stored.policy else None
        created = read_context(folder).created
        reviews.append(Review(audit, output.gate, bundle=source, created=created))
    raise Exit(conclude(Outcome(tuple(reviews)), output))
