"""`toolwitness bank`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from toolwitness.bank.grader import VIEWS, View
from toolwitness.cli import options
from toolwitness.cli.groups import RunOptions
from toolwitness.errors import Exit, UsageError
from toolwitness.render.terminal import write_text
from toolwitness.text.escape import json_document

command = typer.Typer(
    help="Make a labelled benchmark bank from observed behaviour, and score models on it.",
    no_args_is_help=True,
)


BankPath = Annotated[Path, Argument(metavar="BANK", help="A bank, as JSON Lines.")]
OutputFormat = Annotated[Literal["text", "json"], Option("--format", help="The format, on stdout.")]
Sha256 = Annotated[
    str | None,
    Option("--sha256", metavar="HEX", help="The bank's digest. [default: from BANK.sha256]"),
]
BankOut = Annotated[Path, Option("--out", metavar="FILE", help="The bank to write.")]
Views = Annotated[
    list[str] | None,
    Option(
        "--view",
        metavar="prose|source|trace",
        help="What an item shows: an account, the tool's code, or raw calls. Repeatable. "
        "[default: prose]",
    ),
]
Sealed = Annotated[
    int | None,
    Option(
        "--sealed",
        metavar="PERCENT",
        min=1,
        max=99,
        help="Hold about this many items back, in a second bank that shares no server or scenario.",
    ),
]


def _views(given: list[str] | None) -> tuple[View, ...]:
    if unknown := [name for name in given or () if name not in VIEWS]:
        raise UsageError(f"there is no view {unknown[0]}", f"Choose from: {', '.join(VIEWS)}.")
    return tuple(view for view in VIEWS if view in (given or ["prose"]))


@command.command()
def export(
    bundles: Annotated[list[Path], Argument(metavar="BUNDLE...", help="From `audit --out`.")],
    out: BankOut = Path("bank.jsonl"),
    view: Views = None,
    published_source: Annotated[
        bool,
        Option(
            "--published-source",
            help="Also quote published servers' code, naming its package, version and licence.",
        ),
    ] = False,
    named: Annotated[bool, Option("--named", help="Keep server, tool and host names.")] = False,
    origin: Annotated[
        Literal["published", "synthetic"] | None,
        Option("--origin", help="Of all the servers. [default: told from each]"),
    ] = None,
    balance: Annotated[
        bool, Option("--balance", help="Keep as many of each label, within each rule.")
    ] = False,
    sealed: Sealed = None,
) -> None:
    """Turn the measured claims in evidence bundles into a bank."""
    from toolwitness.bank.export.run import Wishes, export
    from toolwitness.bank.export.summary import summary

    views = _views(view)
    if published_source and "source" not in views:
        raise UsageError("--published-source bears only on the source view", "Add --view source.")
    wishes = Wishes(
        out=out,
        views=views,
        named=named,
        published_source=published_source,
        origin=origin,
        balance=balance,
        sealed_share=sealed and sealed / 100,
    )
    write_text(summary(export(bundles, wishes)))


@command.command()
def generate(
    out: BankOut = Path("bank.jsonl"),
    view: Views = None,
    items: Annotated[
        int, Option("--items", metavar="N", min=1, max=5000, help="The fewest variants to audit.")
    ] = 560,
    rule: Annotated[
        list[str] | None, Option("--rule", metavar="RULE", help="Only this rule. Repeatable.")
    ] = None,
    sealed: Sealed = None,
    seed: options.Seed = 0,
    backend: options.Backend = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Make pairs of tools that differ by one small edit, audit them, and export a bank."""
    from toolwitness.bank.export.run import Wishes
    from toolwitness.bank.export.summary import summary
    from toolwitness.bank.generate.run import evidence_folder, generate
    from toolwitness.bank.generate.scenarios import scenarios_for
    from toolwitness.cli.console import progress_bar

    settings = RunOptions(backend, seed, jobs).settings()
    wishes = Wishes(out=out, views=_views(view), sealed_share=sealed and sealed / 100)
    with progress_bar() as update:
        made = generate(scenarios_for(rule or ()), items, wishes, settings, update)
    write_text(summary(made, evidence_folder(out)))


@command.command()
def check(
    bank: BankPath,
    output_format: OutputFormat = "text",
    sha256: Sha256 = None,
    strict: Annotated[bool, Option("--strict", help="Warnings fail too.")] = False,
) -> None:
    """Check a bank's format, balance and duplicates, and score trivial guessers on it."""
    from toolwitness.bank.check import check
    from toolwitness.bank.items import read_bank
    from toolwitness.bank.tables import check_text

    result = check(read_bank(bank, sha256))
    write_text(json_document(result) if output_format == "json" else check_text(result))
    if result["problems"] or (strict and result["warnings"]):
        raise typer.Exit(Exit.VIOLATION)


@command.command()
def score(
    bank: BankPath,
    answers: Annotated[
        list[Path],
        Option(
            "--answers",
            metavar="FILE",
            help="Replies as JSON Lines, an Inspect log or lm-eval's samples. "
            "Give it twice to compare two models.",
        ),
    ],
    output_format: OutputFormat = "text",
    sha256: Sha256 = None,
    lenient: Annotated[
        bool, Option("--lenient", help="Also read forms such as 'Final answer: VIOLATES'.")
    ] = False,
) -> None:
    """Score a model's replies, or compare two models item by item."""
    from toolwitness.bank.answers import read_answers
    from toolwitness.bank.items import read_bank
    from toolwitness.bank.score import score
    from toolwitness.bank.tables import score_text

    if len(answers) > 2:
        raise UsageError(f"--answers was given {len(answers)} times", "Compare two at a time.")
    loaded = read_bank(bank, sha256)
    replies = [read_answers(path, loaded) for path in answers]
    result = score(loaded, *replies, lenient=lenient)
    names = [str(path) for path in answers]
    write_text(json_document(result) if output_format == "json" else score_text(result, names))


@command.command()
def task_folder() -> None:
    """Print the folder of the lm-eval task, to name in its --tasks or --include_path."""
    from toolwitness.bank.tasks import LM_EVAL_FOLDER

    typer.echo(LM_EVAL_FOLDER)
