"""The published JSON Schemas. `python -m toolwitness.bundle.schemas schemas` writes them."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from toolwitness.audit.inputs import Inputs
from toolwitness.bundle import binding
from toolwitness.bundle.context import Context
from toolwitness.bundle.manifest import Manifest
from toolwitness.bundle.unaudited import Failures
from toolwitness.grade.result import Grade
from toolwitness.render.json_report import ServerReport, ServerReports
from toolwitness.review.changes import Changes
from toolwitness_policies.policy.model import Policy, PolicyFile
from toolwitness_policies.trace import JsonObject, Message, Trace

DIALECT = "https://json-schema.org/draft/2020-12/schema"


@dataclass(frozen=True, kw_only=True)
class MessageLine(Message):
    """One line of messages.jsonl."""

    run: int


_DOCUMENTS: dict[str, Any] = {
    "manifest": Manifest,
    "audit": Context,
    "report": ServerReport,
    "reports": ServerReports,
    "trace": Trace,
    "messages": MessageLine,
    "inputs": Inputs,
    "grade": Grade,
    "unaudited": Failures,
    "diff": Changes,
    "binding-cell": binding.BindingCell,
    "context-descriptor-set": binding.DescriptorSet,
    "tool-call": binding.ToolCall,
    "measured-effect": binding.MeasuredEffect,
    "transport-context": binding.TransportContext,
}


def schemas() -> dict[str, JsonObject]:
    """Each is named after its file. `policy` is the one that users write, not a bundle's."""
    found = {name: _schema(kind) for name, kind in _DOCUMENTS.items()}
    found |= {"policy": PolicyFile.model_json_schema(), "stored-policy": Policy.model_json_schema()}
    found["policy"]["properties"]["$schema"] = {"type": "string"}
    return {name: {"$schema": DIALECT, **schema} for name, schema in found.items()}


def _schema(kind: Any) -> JsonObject:
    # Only inside another type does a plain dataclass take a configuration.
    adapter = TypeAdapter(list[kind], config=ConfigDict(use_attribute_docstrings=True))
    definitions = adapter.json_schema()["$defs"]
    for definition in definitions.values():
        properties = definition.get("properties", {})
        definition["required"] = list(properties)
        for field in properties.values():
            field.pop("title", None)
            default = field.pop("default", None)
            if isinstance(default, str) and default.startswith("toolwitness."):
                field["const"] = default
    return {**definitions.pop(kind.__name__), "$defs": definitions}


def write_schemas(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, schema in schemas().items():
        (folder / f"{name}.schema.json").write_text(json.dumps(schema, indent=1) + "\n")


if __name__ == "__main__":
    write_schemas(Path(sys.argv[1]))
