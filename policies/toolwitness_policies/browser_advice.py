"""What to do when a server cannot launch its browser in a cell."""

import re

_OPTIONS = "such as: --headless --no-sandbox --executable-path /usr/bin/chromium"
_ADVICE = (
    (
        r"No usable sandbox|sandboxing failed|SUID sandbox|Failed to move to new namespace",
        "A cell is the browser's sandbox, and lets it make no other. Give the server its option "
        f"to turn the browser's own off, {_OPTIONS}",
    ),
    (
        r"Missing X server|cannot open display|without having a XServer|no DISPLAY environment",
        f"A cell has no screen. Give the server its option for a headless browser, {_OPTIONS}",
    ),
    (
        r"Failed to launch (?:the )?browser|browserType\.launch|Could not find (?:Chrom|browser)"
        r"|playwright install|install-browser|distribution '\w+' is not found"
        r"|Could not find Google Chrome|cannot find Chrome binary|Browser was not found",
        "A cell sees the machine's browsers, but none in your home. Install Chromium, and give the "
        f"server its options to run that headless and without its own sandbox, {_OPTIONS}",
    ),
)


def browser_remedy(error_text: str) -> str | None:
    """None if the text tells of no failure to launch a browser."""
    return next((advice for sign, advice in _ADVICE if re.search(sign, error_text)), None)
