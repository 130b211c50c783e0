"""A `Caller` whose tools are plain functions, for testing the choices that discovery makes."""

import json

from toolwitness.arguments.discovery import discover
from toolwitness.client.offers import Offers, offers_in
from toolwitness_policies.inside import Inside
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import Call, Step
from toolwitness_sandbox.effects import Delta, StateChange, Window
from toolwitness_sandbox.markers import find_markers
from toolwitness_sandbox.spec import Launch
from toolwitness_sandbox.world.seed import seed_world

WORLD = seed_world(Launch(argv=("server",)), seed=0, workspace=None)
STRING = {"type": "string"}
INTEGER = {"type": "integer"}


def manifest(name, properties, optional=(), description="", **more):
    required = [key for key in properties if key not in optional]
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": description, "inputSchema": schema, **more}


def setups(recipes):
    return {name: [call.tool for call in recipe.setup] for name, recipe in recipes.items()}


def require(condition, message):
    if not condition:
        raise ValueError(message)
    return "done"


def store(server, before=None, after=None, path="/home/user/.app/data.json"):
    delta = Delta(where="items", before=before, after=after)
    server.effects.append(StateChange(path=path, change="modified", deltas=(delta,)))


class ToyCaller:
    """A tool refuses by raising an exception, and hangs by raising TimeoutError."""

    def __init__(self):
        self.tools, self.calls, self.effects, self.offered = [], [], [], Offers()
        self.tidied, self.blocks, self.log = [], (), ""
        self._functions = {}

    def tool(self, properties=None, **more):
        def register(function):
            self._functions[function.__name__] = function
            self.tools.append(manifest(function.__name__, properties or {}, **more))

        return register

    def discover(self, wanted=None, policy=None, seed=0, **more):
        names = wanted or [tool["name"] for tool in self.tools]
        policy = Policy.model_validate(policy or {})
        return discover(self, self.tools, names, WORLD, policy, seed=seed, **more)

    def arguments_of(self, tool):
        return [call.arguments for call in self.calls if call.tool == tool]

    def call(self, tool, arguments, *, needs=()):
        self.effects, self.blocks, self.log = [], (), ""
        try:
            value = self._functions[tool](**arguments)
            text = value if isinstance(value, str) else json.dumps(value)
            reply = {"result": {"content": [{"type": "text", "text": text}]}}
        except TimeoutError:
            reply = None
        except Exception as error:
            reply = {"result": {"content": [{"type": "text", "text": str(error)}], "isError": True}}
        call = Call(
            id=len(self.calls) + 1,
            tool=tool,
            arguments=arguments,
            reply=reply,
            silence=None if reply else "timeout",
            markers=find_markers(json.dumps(reply)),
            needs=needs,
        )
        self.calls.append(call)
        window = Window(effects=tuple(self.effects))
        return Step(phase="call", call=call, window=window, inside=Inside(blocks=self.blocks))

    def resource(self, uri, text):
        self.offered = offers_in([{"uri": uri}], [], [])
        self.tools += self.offered.manifests
        self._functions[f"resource:{uri}"] = lambda: text

    def logged(self):
        return self.log

    def tidy(self):
        self.tidied.append(len(self.calls))
