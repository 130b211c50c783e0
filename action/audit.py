"""The GitHub Action's audit step. Its inputs are INPUT_* variables; see action.yml."""

import argparse
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolwitness.bundle.folder import check_destination
from toolwitness.bundle.manifest import MANIFEST
from toolwitness.cli.console import show_error
from toolwitness.errors import Exit, ToolwitnessError, UsageError
from toolwitness.survey.lines import words_of

TOOLWITNESS = (sys.executable, "-I", "-m", "toolwitness")
RESTRICTION = "kernel.apparmor_restrict_unprivileged_userns"
LONGEST_SUMMARY = 1_000_000  # GitHub drops a summary of more than 1 MiB.
MEANINGS: dict[int, str] = {
    Exit.VIOLATION: "A declaration is violated, an effect is new, or the baseline is stale.",
    Exit.USAGE: "An input of the action, or a file that it names, is wrong.",
    Exit.CANNOT_RUN: "A server could not be audited.",
    Exit.TOO_LITTLE_MEASURED: "Too little was measured.",
    Exit.INTERRUPTED: "The audit was interrupted.",
}


def main() -> int:
    # A server's text could otherwise pass for a workflow command, such as ::add-mask::.
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        code = audit()
    except ToolwitnessError as error:
        show_error(error)
        code = int(error.exit_code)
    finally:
        print(f"\n::{token}::", flush=True)
    append("GITHUB_OUTPUT", f"exit-code={code}\n")
    if code:
        meaning = f"{MEANINGS.get(code, 'The audit broke off.')} The step's log has the details."
        print(f"::error title=toolwitness::{meaning}")
        append("GITHUB_STEP_SUMMARY", f"\n**toolwitness exited with {code}.** {meaning}\n")
    return code


def audit() -> int:
    root, name = Path(os.environ["GITHUB_WORKSPACE"]), given("name")
    directory = root / given("working-directory")
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise UsageError("The input `name` is not a plain name.", "Use letters, digits and -.")
    if not directory.is_dir():
        raise UsageError(
            f"The working-directory {directory} does not exist.", "Check it out first."
        )
    gate, rest = split_options(directory)
    bundle = root / name
    check_destination(bundle)
    earlier = bundles(bundle)
    arguments = [*rest, *gate, f"--out={os.path.relpath(bundle, directory)}"]
    last = Path(os.environ["RUNNER_TEMP"], "toolwitness-since", name)
    uses_last = given("since").lower() == "true"
    if uses_last and last.is_dir():
        arguments.insert(0, f"--since={last}")  # One among the options comes later, and wins.
    with user_namespaces():
        command = [*TOOLWITNESS, "audit", *arguments, "--", *words("command")]
        code = subprocess.run(command, cwd=directory, stderr=subprocess.STDOUT).returncode
    # The bundle of an earlier step stays, and must not pass for this one's.
    for written, _ in bundles(bundle) - earlier:
        publish(written, gate)
        if uses_last and written == bundle:
            shutil.rmtree(last, ignore_errors=True)
            shutil.copytree(bundle, last)
    return code


def bundles(out: Path) -> set[tuple[Path, bytes]]:
    """Each with its manifest. A run that fails or is interrupted writes beside an earlier one."""
    beside = re.compile(re.escape(out.name) + r"(\.(partial|failed|new)(-\d+)?)?")
    manifests = (path / MANIFEST for path in out.parent.iterdir() if beside.fullmatch(path.name))
    return {(file.parent, file.read_bytes()) for file in manifests if file.is_file()}


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def words(name: str) -> list[str]:
    try:
        lines = given(name).replace("\\\n", " ").splitlines()
        return [word for line in lines for word in words_of(line)]
    except UsageError as error:
        raise UsageError(f"In the input `{name}`: {error.cause}", error.remedy) from None


def split_options(directory: Path) -> tuple[list[str], list[str]]:
    """The options that decide what fails, which the reports need too, and all others."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name in ("baseline", "fail-on", "min-exercised"):
        parser.add_argument(f"--{name}", dest=name, default=given(name))
    parser.add_argument("--strict", action="store_true")
    try:
        found, rest = parser.parse_known_args(words("options"))
    except argparse.ArgumentError as error:
        raise UsageError(f"In the input `options`: {error}.", "Give it a value.") from None
    values = vars(found)
    gate = ["--strict"] if values.pop("strict") else []
    values["baseline"] = values["baseline"] and directory / values["baseline"]
    gate += [f"--{name}={value}" for name, value in values.items() if value]
    return gate, ([f"--policy={given('policy')}"] if given("policy") else []) + rest


@contextmanager
def user_namespaces() -> Iterator[None]:
    """Ubuntu 24.04 gives an ordinary user's namespaces no privileges, and a cell needs them."""
    is_wanted = given("allow-user-namespaces").lower() == "true"
    is_lifted = is_wanted and sysctl("-n", RESTRICTION) == "1" and restrict(0)
    try:
        yield
    finally:
        if is_lifted:
            restrict(1)


def restrict(value: int) -> bool:
    is_set = sysctl("-w", f"{RESTRICTION}={value}", sudo=os.geteuid() != 0) is not None
    print(f"{'Set' if is_set else 'Could not set'} {RESTRICTION} to {value}.", flush=True)
    return is_set


def sysctl(*arguments: str, sudo: bool = False) -> str | None:
    command = ["sudo", "-n", "sysctl"] if sudo else ["sysctl"]
    try:
        done = subprocess.run([*command, *arguments], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout.strip()


def publish(bundle: Path, gate: list[str]) -> None:
    def report(format: str) -> str:
        # From the repository's root, where the paths in SARIF must begin.
        command = [*TOOLWITNESS, "report", bundle.name, *gate, f"--format={format}"]
        done = subprocess.run(command, cwd=bundle.parent, capture_output=True, encoding="utf-8")
        if not done.stdout:
            raise ToolwitnessError(f"No {format} report could be made.", detail=done.stderr)
        return done.stdout

    append("GITHUB_OUTPUT", f"bundle={bundle}\n")
    append("GITHUB_OUTPUT", f"verdict={json.loads(report('json'))['verdict']}\n")
    findings = report("sarif")
    if json.loads(findings)["runs"][0]["invocations"][0]["executionSuccessful"]:
        sarif = Path(os.environ["RUNNER_TEMP"], f"{bundle.name}.sarif")
        sarif.write_text(findings, encoding="utf-8")
        append("GITHUB_OUTPUT", f"sarif={sarif}\n")
    summary = report("markdown")
    if len(summary.encode()) > LONGEST_SUMMARY:
        summary = "The report is too long for this page. Open report.html in the artifact.\n"
    append("GITHUB_STEP_SUMMARY", summary)


def append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(text)


if __name__ == "__main__":
    sys.exit(main())
