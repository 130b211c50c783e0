"""The reader of `.env` files."""

import io
from pathlib import Path

from toolwitness.errors import UsageError
from toolwitness_policies.text_file import read_text


def read_env_file(path: Path) -> dict[str, str]:
    variables, bad_lines = parse_env(read_text(path))
    if bad_lines:
        # The line is not quoted, since it may hold a secret.
        remedy = "Write NAME=VALUE, and close each quotation mark."
        raise UsageError(f"{path}:{bad_lines[0]}: this does not set a variable.", remedy)
    return variables


def parse_env(text: str) -> tuple[dict[str, str], list[int]]:
    """The variables, with `$NAME` left as text, and the numbers of the lines that are not valid."""
    from dotenv.parser import parse_stream

    variables, bad_lines = {}, []
    for key, value, (written, line), is_bad in parse_stream(io.StringIO(text)):
        if is_bad or "\0" in written:
            blank = written[: len(written) - len(written.lstrip())]
            bad_lines.append(line + blank.count("\n"))
        elif key is not None and value is not None:
            variables[key] = value
    return variables, bad_lines
