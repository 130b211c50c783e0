"""The HTML page shell: one file that loads nothing and runs no script."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from toolwitness.review.outcome import PARTIAL, server_title
from toolwitness.text.escape import visible, visible_block
from toolwitness.text.words import counted, listed


def _inert(value: Any) -> Any:
    return (
        visible_block(value) if isinstance(value, str) and not isinstance(value, Markup) else value
    )


@cache
def environment(package: str = "toolwitness.render") -> Environment:
    """For the `templates` folder of a package. Whatever a template prints is made inert."""
    jinja = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        finalize=_inert,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters["visible"] = visible
    jinja.globals.update(counted=counted, listed=listed, PARTIAL=PARTIAL, server_title=server_title)
    return jinja


def page(title: str, body: str, links: Sequence[tuple[str, str]] = ()) -> str:
    """`body` is trusted HTML. `links` are pairs of an element's id and a label, for the top bar."""
    styles = (files("toolwitness.render") / "templates/style.css").read_text(encoding="utf-8")
    return (
        environment()
        .get_template("page.html")
        .render(
            title=visible(title),
            body=Markup(body),
            links=links,
            styles=Markup(styles),
            styles_hash=base64.b64encode(hashlib.sha256(styles.encode()).digest()).decode(),
            version=version("toolwitness"),
        )
    ) + "\n"
