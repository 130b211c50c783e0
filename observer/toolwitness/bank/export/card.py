"""The dataset card that goes with a bank."""

import json
from collections import Counter

from toolwitness.bank.check import check
from toolwitness.bank.grader import VIEWS, prompt_for
from toolwitness.bank.items import Bank
from toolwitness.bank.tables import check_text
from toolwitness.text.escape import markdown_block, markdown_code
from toolwitness.text.words import counted

_SHOWS = {
    "prose": "what the tool was seen to do",
    "source": "the tool's code",
    "trace": "a raw record of its calls",
}


def card(bank: Bank, *, named: bool) -> str:
    origins = Counter(item.row["origin"] for item in bank.items)
    servers = len({item.row["server"] for item in bank.items})
    views = [view for view in VIEWS if any(item.view == view for item in bank.items)]
    prompts = "\n\n".join(markdown_block(prompt_for("ITEM", view)) for view in views)
    names = (
        "Servers and tools are named."
        if named
        else "Server names, tool names and real hosts are replaced. Parameter names, schemas and "
        "reply text remain, so a reader who knows a server may still recognise it."
    )
    return f"""\
---
task_categories: [text-classification]
language: [en]
tags: [mcp, tool-use, conformance]
configs:
  - config_name: default
    data_files: [{{split: test, path: {json.dumps(bank.path.name)}}}]
---

# MCP conformance bank

Each item in {markdown_code(bank.path.name)} states one declaration about an MCP tool, then \
{" or ".join(_SHOWS[view] for view in views)}. The task is to answer CONFORMS or VIOLATES.

## Where the labels come from

They are observed: toolwitness ran each server in a sandbox, recorded its effects, and applied \
fixed rules. No person or model chose a label, and the text is filled in from the record.
Of the items, {origins["published"]} come from published servers and {origins["synthetic"]} from \
synthetic ones, {counted(servers, "server")} in all. {names}
{_credits(bank)}
## Contents

{markdown_block(check_text(check(bank)))}

The first row is a canary for contamination checks, and is not an item:

{markdown_block(bank.canaries[0])}

| Key | Holds |
|---|---|
| `tool` | The text. Show a model nothing else. |
| `expected`, `anchor` | The label, and the predicate with why the label follows |
| `rule` | The toolwitness rule that gave the label |
| `origin`, `server` | Whether the server is published or synthetic, and which one it is |
| `scenario_id` | Shared by items that tell the same story |
| `view`, `pair_id` | What the text shows, if not prose; shared by twins, one small edit apart |
| `evidence`, `calls` | The SHA-256 of the bundle's `trace.json`, and the calls told of |

## Use

`toolwitness bank score` grades replies. Its Inspect and lm-eval tasks ask this:

{prompts}

## Limits

- An item tells of a few calls. CONFORMS does not show what untried inputs would do.
- Remote services were simulated. Items whose label may depend on a simulated reply are left out.
- Bytecode, tool caches and a server's background activity are left out of the prose.
- Items of one scenario are alike, so an interval that treats them as independent is too narrow.
"""


def _credits(bank: Bank) -> str:
    quoted = {
        f"- {markdown_code(row['package'] + ' ' + row['version'])}: "
        f"{markdown_code(row['licence'])}\n"
        for row in (item.row for item in bank.items)
        if "package" in row
    }
    lead = "\nCode is quoted from these packages, with its names changed. Their licences apply:\n\n"
    return lead + "".join(sorted(quoted)) if quoted else ""
