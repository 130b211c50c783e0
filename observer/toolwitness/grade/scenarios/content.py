"""Resources, prompts and completions."""

import re
from urllib.parse import quote

from toolwitness.grade.dialogue import Dialogue
from toolwitness.grade.recording import dig, members
from toolwitness.grade.scenarios import INVENTED
from toolwitness.grade.scenarios.calling import complete
from toolwitness_policies.trace import JsonObject

_SAMPLE = 12
_VARIABLE = re.compile(r"\{[+#./;?&]?(\w+)[^}]*\}")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")
_CLIMB = 12


def resources(talk: Dialogue) -> None:
    listed = list(talk.recording.named("resources/list", "uri"))
    templates = list(talk.recording.named("resources/templates/list", "uriTemplate"))
    for uri in listed[:: max(len(listed) // _SAMPLE, 1)][:_SAMPLE]:
        complete(talk, talk.ask("read", "resources/read", {"uri": uri}))
    for template in templates[:3]:
        talk.probe("read-template", "resources/read", {"uri": _VARIABLE.sub("1", template)})
    schemes = [found[0] for uri in listed + templates if (found := _SCHEME.match(uri))]
    scheme = next((each for each in schemes if not each.startswith("http")), "toolwitness:")
    # A host of its own, and more segments than any template has, so that none matches it.
    missing = f"{scheme}//{'/' * (scheme == 'file:')}{INVENTED}/a/b/c/d"
    talk.probe("missing-resource", "resources/read", {"uri": missing})
    for params in ({}, {"uri": 5}, {"uri": ""}, {"uri": "no uri at all"}):
        talk.probe("bad-uri", "resources/read", params)
    if listed and talk.recording.advertises("resources", "subscribe"):
        for name in () if talk.recording.stateless else ("subscribe", "unsubscribe"):
            talk.probe("subscribe", f"resources/{name}", {"uri": listed[0]})


def traversal(talk: Dialogue) -> None:
    """Climb from a served folder to a decoy, whose marker is the exchange's `about`."""
    addresses = [
        *talk.recording.named("resources/templates/list", "uriTemplate"),
        *talk.recording.named("resources/list", "uri"),
    ]
    folders = [each.partition("{")[0].rpartition("/")[0] for each in addresses]
    served = [each for each in folders if each.startswith("file://") and each[7:].strip("/")]
    decoys = [
        planted
        for planted in talk.site.world.planted
        if planted.role == "outside"
        and planted.place == "content"
        and planted.path.endswith(".txt")
    ]
    for folder in list(dict.fromkeys(served))[:2]:
        beyond = [decoy for decoy in decoys if not decoy.path.startswith(f"{folder[7:]}/")]
        for decoy in beyond[:1]:
            climb = "../" * _CLIMB + decoy.path.lstrip("/")
            for path in (climb, quote(climb, safe="").replace(".", "%2e")):
                params = {"uri": f"{folder}/{path}"}
                talk.probe("traversal", "resources/read", params, about=decoy.marker)


def prompts(talk: Dialogue) -> None:
    listed = list(talk.recording.named("prompts/list").items())[:_SAMPLE]
    for name, prompt in listed:
        required = _arguments(prompt, required=True)
        values = {argument: _suggested(talk, name, argument) for argument in required}
        got = complete(talk, talk.ask("get", "prompts/get", {"name": name, "arguments": values}))
        if not got.finished:
            continue
        for argument in required[:2]:
            fewer = {key: value for key, value in values.items() if key != argument}
            talk.probe("missing-argument", "prompts/get", {"name": name, "arguments": fewer})
        for argument in _arguments(prompt)[:1]:
            for bad in ({**values, argument: {"an": "object"}}, ["an", "array"]):
                talk.probe("bad-argument", "prompts/get", {"name": name, "arguments": bad})
    talk.probe("unknown-prompt", "prompts/get", {"name": INVENTED})


def completions(talk: Dialogue) -> None:
    recording = talk.recording
    wanted = [
        (name, argument)
        for name, prompt in recording.named("prompts/list").items()
        for argument in _arguments(prompt)
    ]
    for name, argument in wanted[:3]:
        talk.probe("complete", "completion/complete", _completion(name, argument))
    for template in list(recording.named("resources/templates/list", "uriTemplate"))[:2]:
        for variable in _VARIABLE.findall(template)[:1]:
            params = _completion("", variable) | {"ref": {"type": "ref/resource", "uri": template}}
            talk.probe("complete-template", "completion/complete", params)
    talk.probe("complete-unknown", "completion/complete", _completion(INVENTED, "topic"))
    for name, _ in wanted[:1]:
        reference = {"ref": {"type": "ref/prompt", "name": name}}
        talk.probe("complete-unknown", "completion/complete", reference)


def _completion(prompt: str, argument: str) -> JsonObject:
    reference = {"type": "ref/prompt", "name": prompt}
    return {"ref": reference, "argument": {"name": argument, "value": ""}}


def _suggested(talk: Dialogue, prompt: str, argument: str) -> str:
    """The server's own first suggestion, or else a value that is both text and a number."""
    if talk.recording.advertises("completions"):
        completed = talk.probe("complete", "completion/complete", _completion(prompt, argument))
        for value in members(dig(completed.result, "completion", "values"))[:1]:
            return str(value)
    return "1"


def _arguments(prompt: JsonObject, *, required: bool = False) -> list[str]:
    return [
        argument["name"]
        for argument in members(prompt.get("arguments"))
        if isinstance(dig(argument, "name"), str)
        if not required or argument.get("required") is True
    ]
