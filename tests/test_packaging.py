"""The product as users install it, away from the checkout."""

import json
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).parents[1]
UV = (sys.executable, "-m", "uv", "--quiet", "--native-tls")


def sh(*command, **options):
    return subprocess.run([*map(str, command)], capture_output=True, text=True, **options)


@pytest.mark.slow
def test_the_demo_and_the_manual_work_from_a_wheel(tmp_path):
    sh(*UV, "build", "--wheel", "--out-dir", tmp_path, ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    tops = {name.split("/")[0] for name in ZipFile(wheel).namelist()}
    assert all(top.startswith("toolwitness") for top in tops)
    sh(*UV, "venv", "--python", sys.executable, tmp_path / "venv", check=True)
    pinned = ("--constraint", ROOT / "constraints.txt")
    sh(*UV, "pip", "install", "--python", tmp_path / "venv", *pinned, wheel, check=True)
    program = tmp_path / "venv/bin/toolwitness"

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
    installed = sh(tmp_path / "venv/bin/python", "-c", recipe, cwd=tmp_path, check=True)
    assert installed.stdout == sh(sys.executable, "-c", recipe).stdout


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
