"""A server packed into an image that has no shell, no Python and no C library."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.docker_images import import_image
from toolwitness.errors import CannotRun
from toolwitness.settings import Settings, Target
from toolwitness.targets.docker_run import from_docker_run
from toolwitness.targets.stage import open_stage
from toolwitness_policies.policy.model import Policy

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

NAME = "toolwitness-test-server:bare"
SETTINGS = ['ENTRYPOINT ["./server"]', 'CMD ["usual"]', "WORKDIR /app", "VOLUME /data"]


@pytest.fixture(scope="module")
def pack(engine_environment, tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    for name in ("app", "tmp", "root"):
        (folder / name).mkdir(0o700)
    source = Path(__file__).with_name("bare_server.c")
    subprocess.run(["gcc", "-static", "-w", "-o", folder / "app/server", source], check=True)
    (folder / "app/server").chmod(0o700)
    (folder / "app/visits.txt").write_text("")

    def pack(greeting):
        changes = [*SETTINGS, f"ENV GREETING={greeting}"]
        return import_image(engine_environment[0], NAME, (), folder, ["."], changes)

    pack("hello")
    return pack


def introduce(target):
    """The server's name, and whether an image was built for it."""
    steps = []
    with open_stage(target, Policy(), Settings(), progress=steps.append) as stage:
        stage.start().close()
    return stage.server.name.strip(), any(step.startswith("Building") for step in steps)


def test_an_image_is_audited_as_it_is_configured(client, pack):
    command = [sys.executable, "-c", "from toolwitness.cli import main; main()"]
    done = subprocess.run(
        [*command, "audit", "--format=json", "--late=0", f"--image={NAME}"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stderr
    report = json.loads(done.stdout)
    assert (report["server"]["name"], report["server"]["backend"]) == (
        "/app hello usual ",
        "docker",
    )
    (claim,) = [claim for claim in report["claims"] if claim["verdict"] == "VIOLATES"]
    assert claim["id"] == "peek/read-only"
    assert "/app/visits.txt" in json.dumps(claim)


def test_docker_run_means_the_same_and_the_digest_is_the_key(client, pack, tmp_path):
    (tmp_path / "note").write_text("mounted")
    line = f"docker run -i --rm -e GREETING=hi -v {tmp_path}:/notes {NAME} other /notes/note"
    target = from_docker_run(Target(command=tuple(line.split())))
    assert introduce(target)[0] == "/app hi other mounted"
    assert introduce(Target(image=NAME)) == ("/app hello usual", False)
    pack("changed")
    assert introduce(Target(image=NAME)) == ("/app changed usual", True)


@pytest.mark.parametrize(
    ("target", "words"),
    [
        (Target(image=NAME, entrypoint="sh"), "has no program sh"),
        (Target(image=NAME, entrypoint=""), "names no program"),
        (Target(image="a b\nRUN true"), "not the name of an image"),
    ],
)
def test_what_cannot_run_is_explained(client, pack, target, words):
    with pytest.raises(CannotRun, match=words):
        introduce(target)
