"""What word processors, web pages and lone backslashes do to a value. It is named, never mended.

Each check gives a cause and a remedy, as two sentences without the last full stop, or "".
Neither quotes the value, which may be a secret.
"""

import re
import unicodedata

_QUOTES = "\u2018-\u201f\u00ab\u00bb\u2039\u203a\uff02\uff07"
_DASHES = "\u2010-\u2015\u2212"
_QUOTE = re.compile(f"[{_QUOTES}]")
_IN_NAME = re.compile(f"^[{_QUOTES}]|[{_QUOTES}\u2026]$|(?<=[a-zA-Z])[{_DASHES}](?=[a-zA-Z])")
_IN_WORD = re.compile(f"^[{_QUOTES}]|^-?[{_DASHES}](?=-?[a-zA-Z])")
# Scripts and keys hold line breaks on purpose, so only the shapes of a path count.
_ESCAPED_PATH = re.compile(
    r"(?:^|[=;])(?:[A-Za-z]:|\.\.?|~|%\w+%|\$\{\w+\}|\\\w+)(?:[\\/][\w .-]*)*[\t\n\r]\w"
    r"|^[\w./\\-]*(?:[\t\n\r][\w./\\-]+)+\.(?:py|[cm]?js|ts|exe|cmd|bat|jar|json|db|env)\Z"
    r"|[\a\b\f\v\x85\u2028\u2029]"
)
BACKSLASHES = "Write each backslash twice, or use / in its place"


def curly_quote(text: str) -> str:
    """For text in which a quote can only have been meant as syntax."""
    found = _QUOTE.search(text)
    return retype(found[0]) if found else ""


def fault_in_line(text: str, number: int) -> str:
    """For the line at which a parser gave up."""
    line = "".join(text.split("\n")[number - 1 : number])
    if not text.strip():
        return "the file is empty. Check the path"
    if line.startswith("```"):
        return "this is a Markdown fence. Remove the lines with backticks"
    hidden = next((char for char in line if not char.isprintable() and char != "\t"), "")
    return retype(hidden) if hidden else curly_quote(line)


def fault_in_name(text: str) -> str:
    """For a path, a program, a URL or a tool's name. A real folder may be `Bob\u2019s files`."""
    for char in text.rstrip("\n"):
        if unicodedata.category(char) in ("Cc", "Zl", "Zp"):
            return f"it holds {char!r}, which a lone backslash may have made. {BACKSLASHES}"
    text = text.strip()
    if text.startswith(("`", "'", '"')):
        return f"the quote {text[0]} is part of the value. Remove it"
    if hidden := next((char for char in text if not char.isprintable()), ""):
        return retype(hidden)
    found = _IN_NAME.search(text)
    return retype(found[0]) if found else ""


def fault_in_word(text: str) -> str:
    """For a word of a command, or a variable's value, which may hold nearly anything."""
    if _ESCAPED_PATH.search(text):
        return f"a path's backslashes were read as escapes, such as \\n or \\t. {BACKSLASHES}"
    found = _IN_WORD.search(text)
    return retype(found[0][-1]) if found else ""


def retype(char: str) -> str:
    name = "curly quote" if _QUOTE.match(char) else unicodedata.name(char, "character").lower()
    return f"it holds the {name} {char!r}. Type it again, with plain quotes, hyphens and spaces"
