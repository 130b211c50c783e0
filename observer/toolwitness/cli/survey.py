"""`toolwitness survey`."""

import os
import sys
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from toolwitness.cli import options
from toolwitness.errors import UsageError
from toolwitness.settings import Settings, Target

if TYPE_CHECKING:
    from toolwitness.survey.listing import Entry
    from toolwitness.survey.results import Result
    from toolwitness.survey.run import Runner, Survey
    from toolwitness_policies.policy.model import Policy


class Format(StrEnum):
    TEXT = "text"
    CSV = "csv"
    JSON = "json"
    HTML = "html"


def command(
    targets_file: Annotated[
        Path,
        Argument(
            metavar="TARGETS_FILE",
            help="Launch lines or URLs, a CSV, YAML or JSON list, or a client's configuration.",
        ),
    ],
    out: Annotated[
        Path, Option("--out", metavar="DIR", help="Holds the bundles and the summaries.")
    ] = Path("toolwitness-survey"),
    format: Annotated[Format, Option("--format", help="The summary's, on stdout.")] = Format.TEXT,
    only_list: Annotated[
        bool, Option("--list", help="Show how the targets are read, and audit none.")
    ] = False,
    server: Annotated[
        options.Many,
        Option("--server", metavar="GLOB", help="Only these targets, remote ones too. Repeatable."),
    ] = None,
    remote_calls: options.RemoteCalls = False,
    retry: Annotated[bool, Option("--retry", help="Try the NOT RUN targets again.")] = False,
    time_limit: Annotated[
        float, Option("--time-limit", metavar="SECONDS", min=1, help="For one target's audit.")
    ] = 900,
    workers: Annotated[
        int | None, Option("--workers", metavar="N", min=1, help="Audits at once. [default: cores]")
    ] = None,
    scheduler: Annotated[
        str | None, Option("--scheduler", metavar="ADDRESS", help="Audit on this Dask cluster.")
    ] = None,
    jobs: Annotated[
        int, Option("--jobs", metavar="N", min=1, help="Cells at work at once in each audit.")
    ] = 1,
    policy_path: options.PolicyPath = None,
    profile: options.Profile = None,
    fail_on: options.FailOn = options.Level.LOW,
    expose_credentials: Annotated[
        bool, Option("--expose-credentials", help="Use a configuration's secrets, not decoys.")
    ] = False,
    backend: options.Backend = options.BackendName.AUTO,
    seed: options.Seed = Settings.seed,
    timeout: options.Timeout = Settings.timeout,
    late: options.Late = Settings.late,
) -> None:
    """Audit many servers, with a bundle for each and one summary.

    Run it again with the same --out to resume. Exits with 2 if an entry cannot be read, else 1 for
    a violation, else 3 if a target did not run, else 4 if no tool of some target did real work.
    """
    from toolwitness.cli.console import show_error, show_note
    from toolwitness.render.terminal import style_for, write_document, write_text
    from toolwitness.survey import summary
    from toolwitness.survey.choosing import choose
    from toolwitness.survey.folder import open_folder
    from toolwitness.survey.listing import read_entries
    from toolwitness.survey.results import exit_code
    from toolwitness.survey.run import Survey, Terms
    from toolwitness_policies.policy.loader import load_policy

    runner = _runner(workers, scheduler)
    policy = load_policy(policy_path, profile=profile)
    entries = read_entries(targets_file, policy, expose_credentials=expose_credentials)
    if only_list:
        raise Exit(_list(entries))
    entries, skipped = choose(entries, server or ())
    if skipped:
        show_note(skipped)
    misread = [entry.target for entry in entries if isinstance(entry.target, UsageError)]
    for error in misread:
        show_error(error)
    settings = Settings(backend=backend.value, seed=seed, jobs=jobs, timeout=timeout, late=late)
    settings = replace(settings, several_servers=True, remote_calls=remote_calls)
    own_files = (targets_file.absolute(), out.absolute())
    terms = Terms(policy=policy, settings=settings, time_limit=time_limit, own_files=own_files)
    with open_folder(out) as folder:
        survey = Survey(entries, terms, folder, retry=retry)
        _run(survey, runner, len(entries))
    shown = summary.render(survey.results, format, style=style_for(sys.stdout))
    if format == Format.TEXT:
        write_text(shown)
    else:
        write_document(shown)
    show_note(f"The summary, with links to the reports, is {out / summary.FILES['html']}")
    _check_tool_names(policy, survey.results)
    raise Exit(UsageError.exit_code if misread else exit_code(survey.results, fail_on.value))


def _check_tool_names(policy: "Policy", results: "list[Result]") -> None:
    """A name in the policy may be any target's, but it must be someone's."""
    from toolwitness_policies.policy.tool_names import unmatched

    if all(len(result.tool_names) >= result.tools and not result.error for result in results):
        for error in unmatched(policy, [n for each in results for n in each.tool_names]).values():
            raise error


def _runner(workers: int | None, scheduler: str | None) -> "Runner":
    from toolwitness.cli.console import show_note
    from toolwitness.survey.cluster import run_on_cluster
    from toolwitness.survey.local import run_locally

    if scheduler is None:
        return partial(run_locally, workers=workers or os.cpu_count() or 1)
    if workers:
        remedy = "Leave it out: a cluster runs one audit in each thread of its workers."
        raise UsageError("--workers is for local processes, not for --scheduler.", remedy)
    if not scheduler.strip():
        raise UsageError("--scheduler is empty.", "Give its address, as in tcp://HOST:8786.")
    return partial(run_on_cluster, address=scheduler, tell=show_note)


def _run(survey: "Survey", runner: "Runner", total: int) -> None:
    from toolwitness.cli.console import show_note

    def on_result(result: "Result", done: int) -> None:
        show_note(f"[{done:>{len(str(total))}}/{total}] {result.status:<10}  {result.name}")

    survey.resume(runner)
    kept = f"; {survey.resumed} kept from an earlier run" if survey.resumed else ""
    show_note(f"Auditing {len(survey.jobs)} of {total}{kept}.")
    try:
        survey.run(runner, on_result)
    except KeyboardInterrupt:
        show_note(f"Stopped with {len(survey.results)} of {total} done. Run it again to resume.")
        raise


def _list(entries: "list[Entry]") -> int:
    from toolwitness.render.phrases import compact_json
    from toolwitness.render.terminal import write_text
    from toolwitness.secrets.masking import mask
    from toolwitness.text.escape import visible

    for entry in entries:
        if isinstance(entry.target, Target):
            target = vars(mask(entry.target, entry.target))
            keys = ("command", "image", "url", "http", "env", "headers", "mounts", "workspace")
            facts = [f"{key}: {compact_json(target[key])}" for key in keys if target[key]]
        else:
            facts = [f"error: {entry.target.cause} {entry.target.remedy}"]
        write_text("\n  ".join(map(visible, [entry.name, *facts])) + "\n")
    return 0 if all(isinstance(entry.target, Target) for entry in entries) else UsageError.exit_code
