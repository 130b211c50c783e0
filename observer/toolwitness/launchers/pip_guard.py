"""Run as a script: pip from the folder in the first argument, unable to start a build.

--only-binary does not cover a dependency given by URL, whose build would run its code.
"""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from runpy import run_module


def _refuse_python(event: str, arguments: tuple[object, ...]) -> None:
    if event == "subprocess.Popen" and arguments[0] == sys.executable:
        print("A dependency given by URL would have to be built outside the sandbox.", flush=True)
        os._exit(1)


if __name__ == "__main__":
    spec = PathFinder.find_spec("pip", [sys.argv.pop(1)])
    assert spec and spec.loader
    sys.modules["pip"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["pip"])
    # pip imports some modules late, when the new packages could supply them.
    sys.path[:] = [folder for folder in sys.path if not folder.startswith(sys.prefix + os.sep)]
    sys.addaudithook(_refuse_python)
    run_module("pip", run_name="__main__", alter_sys=True)
