"""A stored audit, judged again and taken to its exit code."""

from pathlib import Path

from toolwitness.audit.result import Audit
from toolwitness.bundle.folder import is_our_page, page_beside
from toolwitness.bundle.read import read_bundles, read_context, read_unaudited
from toolwitness.errors import UsageError
from toolwitness.finish.ending import Ending, settle
from toolwitness.finish.output import Output
from toolwitness.outputs import check_writable, replace_file
from toolwitness.render import html
from toolwitness.review.outcome import Outcome, Review
from toolwitness.review.rejudge import judge_again, policy_for
from toolwitness_policies.policy.loader import load_policy
from toolwitness_policies.policy.model import Flags
from toolwitness_policies.policy.tool_names import check_servers, names_in, unmatched_among
from toolwitness_policies.report import Report


def finish_stored(
    bundle: Path, output: Output, policy: Path | None, flags: Flags, profile: str | None
) -> Ending[Outcome]:
    output.check()
    bundles = read_bundles(bundle)
    tools = {stored.target.name: names_in(stored.trace.tools) for stored in bundles.values()}
    given = load_policy(policy, flags=flags)
    if given.servers and not given.servers.keys() & tools:
        check_servers(given, tools)
    for error in unmatched_among(given, tools):
        raise error
    reviews = []
    for folder, stored in bundles.items():
        chosen = policy_for(stored, policy, flags, profile)
        audit = judge_again(stored, chosen, keep_drift=output.baseline is None)
        # `replay` uses the stored policy, so it cannot repeat what another policy finds.
        source = folder if chosen == stored.policy else None
        created = read_context(folder).created
        reviews.append(Review(audit, output, bundle=source, created=created))
    ending = settle(Outcome(tuple(reviews), read_unaudited(bundle)), output)
    ending.notes += _keep_page_current(bundle, list(bundles.values()), ending.outcome)
    return ending


def _keep_page_current(bundle: Path, stored: list[Audit], outcome: Outcome) -> list[str]:
    """The bundle's own page is under its digest, so today's goes beside the bundle."""
    page = page_beside(bundle)
    then, now = (audit.report for audit in stored), (review.report for review in outcome.reviews)
    is_outdated = list(map(_verdicts, then)) != list(map(_verdicts, now))
    if not (is_outdated or page.exists()):
        return []
    old = f"{bundle / 'report.html'} shows other verdicts, as first judged. " * is_outdated
    try:
        check_writable(page)
        if page.exists() and not is_our_page(page):
            raise UsageError(f"{page} is not a report, and was left alone.", "")
        replace_file(page, html.render(outcome).encode())
    except UsageError as error:
        return [f"{old}{error.cause} Write the page to pass on with --format html."]
    return [f"{old}The page to pass on is {page}."]


def _verdicts(report: Report) -> object:
    return {claim.id: (claim.verdict, claim.severity) for claim in report.claims}
