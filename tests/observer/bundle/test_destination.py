"""What `--out` may replace."""

import os
from dataclasses import replace

import pytest

from tests.support.audits import audit_of, claim
from tests.support.finishing import finish
from toolwitness.bundle.manifest import find_damage, read_manifest
from toolwitness.bundle.read import read_bundle, read_bundles, read_unaudited
from toolwitness.errors import CannotRun, UsageError
from toolwitness.finish.output import Output
from toolwitness.review.outcome import Unaudited
from toolwitness.settings import Settings, Target


def server(command="npx notes@1", says="notes", tools="get put", idle=False, **target):
    names = tools.split()
    made = audit_of(
        *(claim(f"{name}/read-only") for name in names),
        idle=names if idle else (),
        target=Target(command=tuple(command.split()), **target),
    )
    said = replace(made.trace.server, name=says)
    trace, report = replace(made.trace, server=said), replace(made.report, server=said)
    return replace(made, trace=trace, report=report)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def save(out, *audits, failed=()):
    return finish(audits, Output(out=out), [Unaudited(n, CannotRun("It exited.")) for n in failed])


def sealed(folder):
    manifest = read_manifest(folder)
    assert not find_damage(folder, manifest)
    return manifest.digest


@pytest.mark.parametrize(
    "later",
    [server("npx notes@2", tools="fetch store"), server("node v2/main.js", tools="get put more")],
)
def test_a_new_version_replaces_the_old(out, later):
    assert save(out, server()) == save(out, later) == 0
    assert (read_bundle(out), os.listdir(out.parent)) == (later, ["out"])


@pytest.mark.parametrize(
    ("first", "other"),
    [
        (server(), server(says="mail")),
        (server(), server("npx mail", tools="get send")),
        (server("python s.py", directory="/a"), server("python s.py", tools="x", directory="/b")),
        (server(name="staging"), server(name="live")),
        (server("", url="https://a.test/mcp"), server("", url="https://b.test/mcp")),
    ],
)
def test_another_server_is_refused_and_neither_bundle_is_lost(out, capsys, first, other):
    save(out, first)
    with pytest.raises(UsageError, match="another server"):  # noqa: SIM117
        with Output(out=out).reserved([other.target]) as admit:
            admit(other.target, other.trace)
    assert save(out, other) == 2
    assert f"is in {out}.new" in capsys.readouterr().err
    assert (read_bundle(out), read_bundle(out.with_suffix(".new"))) == (first, other)


@pytest.mark.parametrize("part", [".", "trace.json", "binding/get"])
def test_a_read_only_bundle_is_refused(out, part):
    save(out, server())
    (out / part).chmod(0o555)
    with pytest.raises(UsageError, match="read-only"):
        Output(out=out).check()


def test_one_command_at_a_time_has_the_folder(out):
    with Output(out=out).reserved([Target()]):
        for _ in range(2):
            with pytest.raises(UsageError, match="another toolwitness command"):
                Output(out=out).reserved([Target()]).__enter__()
    assert os.listdir(out.parent) == []


def test_a_run_in_which_nothing_worked_goes_beside(out):
    save(out, server())
    assert save(out, server(idle=True)) == save(out, server(idle=True)) == 4
    assert read_bundle(out) == server()
    assert sorted(os.listdir(out.parent)) == ["out", "out.failed", "out.failed-2"]


@pytest.mark.parametrize("failed", [(), ("two",)], ids=["not-named", "failed"])
def test_a_server_that_this_run_lacks_keeps_its_bundle(out, failed):
    save(out, server(name="one"), server(name="two"))
    digest, later = sealed(out / "two"), server(name="one", tools="get put more")
    assert save(out, later, failed=failed) == 3 * len(failed)
    assert sealed(out) and sealed(out / "two") == digest
    assert read_bundles(out) == {out / "one": later, out / "two": server(name="two")}
    assert tuple(each.name for each in read_unaudited(out)) == failed
    with pytest.raises(UsageError, match="lies in the bundle"):
        Output(out=out / "two").check()
    assert (save(out, server(name="two")), read_unaudited(out)) == (0, ())


def test_a_single_bundle_moves_in_among_several(out):
    save(out, server(name="one"))
    digest = sealed(out)
    assert save(out, server(name="two"), failed=["one"]) == 3
    assert sealed(out / "one") == digest


def test_a_bad_baseline_does_not_cost_the_bundle(out, tmp_path):
    assert finish([server()], Output(out=out, baseline=tmp_path / "gone.yaml")) == 2
    assert read_bundle(out) == server()


def test_a_run_of_some_tools_does_not_replace_a_fuller_bundle(out):
    some = replace(server(tools="get"), settings=Settings(tools=("get",)))
    for audit in (some, some, server()):
        assert (save(out, audit), os.listdir(out.parent)) == (0, ["out"])
    assert save(out, some) == 0
    assert (read_bundle(out), read_bundle(out.with_suffix(".some-tools"))) == (server(), some)
