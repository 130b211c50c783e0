"""The JSON report."""

from toolwitness.render.escape import json_document
from toolwitness.render.phrases import NON_CLAIMS
from toolwitness.render.review import Outcome, Review, Unaudited
from toolwitness_policies.trace import JsonObject
from toolwitness_sandbox.codec import to_data

REPORTS_FORMAT = "toolwitness.reports/1"


def render(outcome: Outcome) -> str:
    if outcome.single:
        return json_document(review_data(outcome.reviews[0]))
    return json_document(
        {
            "format": REPORTS_FORMAT,
            "verdict": outcome.verdict,
            "exit_code": int(outcome.exit),
            "reports": [review_data(review) for review in outcome.reviews],
            "errors": [error_data(server) for server in outcome.unaudited],
        }
    )


def error_data(server: Unaudited) -> JsonObject:
    error = server.error
    return {
        "name": server.name,
        "cause": error.cause,
        "remedy": error.remedy,
        "detail": error.detail,
    }


def review_data(review: Review) -> JsonObject:
    data: JsonObject = to_data(review.report)
    for claim, item in zip(review.report.claims, data["claims"], strict=True):
        if claim.verdict == "VIOLATES":
            item["repeat"] = review.repeat(claim)
    baseline = to_data(review.baseline)
    return data | {
        "name": review.title,
        "non_claims": NON_CLAIMS,
        "baseline": baseline | {"known": list(baseline["known"].values())},
        "grade": review.audit.grade,
        "exit_code": int(Outcome((review,)).exit),
        "problems": [problem.text for problem in review.problems],
    }
