"""`toolwitness survey`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from toolwitness.cli import options
from toolwitness.cli.groups import RunOptions
from toolwitness.errors import UsageError
from toolwitness.settings import Settings, Target

Format = Literal["text", "csv", "json", "html"]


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
    format: Annotated[Format, Option("--format", help="The summary's, on stdout.")] = "text",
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
    fail_on: options.FailOn = "low",
    expose_credentials: Annotated[
        bool, Option("--expose-credentials", help="Use a configuration's secrets, not decoys.")
    ] = False,
    backend: options.Backend = "auto",
    seed: options.Seed = Settings.seed,
    timeout: options.Timeout = Settings.timeout,
    late: options.Late = Settings.late,
    no_trace: options.NoTrace = False,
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
    from toolwitness.survey.job import Terms
    from toolwitness.survey.listing import read_entries
    from toolwitness.survey.results import check_tool_names, exit_code
    from toolwitness.survey.run import runner_for, survey
    from toolwitness_policies.policy.loader import load_policy

    runner = runner_for(workers, scheduler, show_note)
    policy = load_policy(policy_path, profile=profile)
    entries = read_entries(targets_file, policy, expose_credentials=expose_credentials)
    if only_list:
        write_text("".join(entry.describe() for entry in entries))
        raise Exit(
            0 if all(isinstance(e.target, Target) for e in entries) else UsageError.exit_code
        )
    entries, skipped = choose(entries, server or ())
    if skipped:
        show_note(skipped)
    misread = [entry.target for entry in entries if isinstance(entry.target, UsageError)]
    for error in misread:
        show_error(error)
    run = RunOptions(backend, seed, jobs, timeout)
    settings = run.settings(
        late=late, no_trace=no_trace, several_servers=True, remote_calls=remote_calls
    )
    own_files = (targets_file.absolute(), out.absolute())
    terms = Terms(policy=policy, settings=settings, time_limit=time_limit, own_files=own_files)
    with open_folder(out) as folder:
        results = survey(entries, terms, folder, runner, retry, show_note)
    shown = summary.render(results, format, style=style_for(sys.stdout))
    if format == "text":
        write_text(shown)
    else:
        write_document(shown)
    show_note(f"The summary, with links to the reports, is {out / summary.FILES['html']}")
    check_tool_names(policy, results)
    raise Exit(UsageError.exit_code if misread else exit_code(results, fail_on))
