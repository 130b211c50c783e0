"""The product as users install it, away from the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.support.pytest_runs import run_pytest

ROOT = Path(__file__).parents[1]
UV = (sys.executable, "-m", "uv", "--quiet", "--native-tls")


def sh(*command, **options):
    return subprocess.run([*map(str, command)], capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Those of a fresh environment with our wheel."""
    folder = tmp_path_factory.mktemp("installed")
    sh(*UV, "build", "--wheel", "--out-dir", folder, ROOT, check=True)
    (wheel,) = folder.glob("*.whl")
    tops = {name.split("/")[0] for name in ZipFile(wheel).namelist()}
    assert all(top.startswith("toolwitness") for top in tops)
    sh(*UV, "venv", "--python", sys.executable, folder / "venv", check=True)
    pinned = ("--constraint", ROOT / "constraints.txt")
    sh(*UV, "pip", "install", "--python", folder / "venv", *pinned, wheel, check=True)
    return folder / "venv/bin"


@pytest.mark.slow
def test_the_demo_and_the_manual_work_from_a_wheel(programs, tmp_path):
    program = programs / "toolwitness"
    demo = sh(program, "demo", "--format", "json", "--out", "bundle", cwd=tmp_path)
    assert demo.returncode == 1, demo.stderr
    assert {tool["verdict"] for tool in json.loads(demo.stdout)["tools"]} == {
        "VIOLATES",
        "CONFORMS",
    }
    assert "<html" in sh(program, "report", "bundle", "--format", "html", cwd=tmp_path).stdout
    assert "VIOLATES" in sh(program, "explain", "read-only", cwd=tmp_path).stdout
    # The image's name is a digest of its build context, so a wheel builds what the tests build.
    recipe = (
        "from toolwitness_sandbox.docker import container, images;"
        "print(images.worker_recipe()[0], container.SECCOMP_PROFILE.read_text())"
    )
    installed = sh(programs / "python", "-c", recipe, cwd=tmp_path, check=True)
    assert installed.stdout == sh(sys.executable, "-c", recipe).stdout


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_example_passes_until_its_read_only_tool_writes(programs, tmp_path):
    example = shutil.copytree(ROOT / "examples/notes-server", tmp_path / "example")
    python = programs / "python"
    wanted = ("--constraint", ROOT / "constraints.txt", "pytest", "mcp")
    sh(*UV, "pip", "install", "--python", python, *wanted, check=True)
    sh(python, "-c", "import mcp.server", check=True)  # Else each audit compiles it again.

    found = run_pytest(example, python=python)
    assert {outcome for outcome, _ in found.values()} == {"passed"}
    assert {"test_claim[read_note/read-only]", "test_only_the_word_is_sent"} <= found.keys()

    server, line = example / "server.py", '    """Read a note."""\n'
    write = '    Path("last-read.txt").write_text(title)\n'
    server.write_text(server.read_text().replace(line, line + write))
    found = run_pytest(example, "-k", "test_claim", python=python)
    failed = {name: text for name, (outcome, text) in found.items() if outcome != "passed"}
    assert list(failed) == ["test_claim[read_note/read-only]"]
    assert "/workspace/last-read.txt" in failed["test_claim[read_note/read-only]"]


def test_help_imports_nothing_heavy():
    code = "import sys, toolwitness.cli.app; print(*sys.modules)"
    loaded = set(sh(sys.executable, "-c", code, check=True).stdout.split())
    assert not loaded & {
        "pydantic",
        "jsonschema",
        "mitmproxy",
        "jinja2",
        "docker",
        "yaml",
        "psutil",
    }
