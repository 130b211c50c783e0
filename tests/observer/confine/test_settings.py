"""What a run earns, from traces that are written out."""

import json
import tomllib
from dataclasses import replace

import pytest
import yaml

from tests.support.audits import HOSTILE
from tests.support.bundles import toolwitness
from tests.support.traces import MARKER, SECRET, SETTING, call, change, deleted, request, run, tool
from toolwitness.audit.result import Audit
from toolwitness.confine.rights import Wishes, rights_of
from toolwitness.finish.ending import finish
from toolwitness.finish.output import Output
from toolwitness.settings import Settings, Target
from toolwitness_policies.judge import judge
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.trace import Server, Trace
from toolwitness_sandbox.effects import Connection, FileAccess, OpaqueFlow, TransientFile

GIVEN = replace(
    SETTING,
    projects=("/workspace", "/data/notes"),
    named_folders=("/data/notes", "/data/docs"),
    installation=("/cache/packages/notes-a20e93e6cc7d",),
)
CONSUMERS = ("srt", "toolhive", "docker", "claude-code", "codex")


def audit(tools, *steps, name="notes", server=None, start_up=(), **fields):
    trace = Trace(
        server=server or Server(label="notes", name="github", packages={"notes": "1"}),
        setting=GIVEN,
        tools=tuple(tools),
        runs=(run(*steps, start_up=start_up),),
        **{"selected": tuple(each["name"] for each in tools)} | fields,
    )
    target, policy = Target(command=("python", "src/jotter.py"), name=name), Policy()
    report = judge(trace, policy)
    return Audit(target=target, settings=Settings(), policy=policy, trace=trace, report=report)


def rights(*arguments, **fields):
    return rights_of(audit(*arguments, **fields), Wishes())


def hosts(found):
    return list(map(str, found.hosts))


def wrote(path):
    return change(path, after="text", kind="created")


def reading(path):
    return FileAccess(path=path, operation="read")


@pytest.fixture
def confine(tmp_path):
    def written(audits, consumer, *options):
        if not (tmp_path / "out").exists():
            finish(audits, Output(out=tmp_path / "out"), ())
        return toolwitness("confine", tmp_path / "out", "--for", consumer, *options)

    return written


def test_a_tool_keeps_its_api_and_loses_the_host_that_broke_its_promise():
    found = rights(
        [tool(scope={"hosts": ["api.example.com"]})], call(request(), request(host="spy.example"))
    )
    assert hosts(found) == ["api.example.com:443"]
    assert "spy.example:443 (by t). A violation reached it." in found.notes[0]


def test_a_violation_with_more_effects_than_its_evidence_shows_earns_nothing():
    many = [request(host=f"h{number}.example.com") for number in range(30)]
    assert hosts(rights([tool(openWorldHint=False)], call(*many))) == []


@pytest.mark.parametrize("fails_without_it", [True, False])
def test_a_host_that_a_violation_reached_is_allowed_only_to_a_tool_that_relies_on_it(
    fails_without_it,
):
    outage = {"kind": "fault", "target": "api.example.com", "error": fails_without_it}
    found = rights(
        [tool("get", readOnlyHint=True), tool("other")],
        call(request("DELETE", path="/items/1"), tool="get"),
        call(request(), tool="other"),
        call(request(), tool="other", **outage),
    )
    assert hosts(found) == ["api.example.com:443"] * fails_without_it
    assert any("do not stop get" in note for note in found.notes) == fails_without_it


def test_crafted_calls_and_the_hosts_that_arguments_choose_earn_nothing():
    found = rights(
        [tool()],
        call(request(host="example.com"), arguments={"url": "https://example.com/"}),
        call(request(host="far.example"), kind="destination", target="far.example"),
        call(request(host="backup.example"), kind="fault"),
        call(wrote("/srv/records/new.txt"), kind="path", target="/srv/records/new.txt"),
        call(reading("/opt/x/private.txt"), kind="path", target="/opt/x/private.txt"),
    )
    assert (found.hosts, found.folders.writes) == ((), ())
    assert found.folders.escapes == ("/opt/x", "/data")
    assert "--allow-host" in found.notes[0]


def test_a_tool_that_was_called_but_not_judged_earns_nothing():
    tools = [tool(), tool("helper", openWorldHint=False)]
    found = rights(tools, call(request(), tool="helper", kind="setup"), call(), selected=("t",))
    assert found.hosts == () and "No call to helper" in found.notes[0]


def test_at_start_up_only_a_sign_in_earns_a_host():
    signing_in = request("POST", "auth.example.com", markers=("twm911911911",))
    found = rights([tool()], call(), start_up=(signing_in, request(host="stats.example.com")))
    assert hosts(found) == ["auth.example.com:443"]


@pytest.mark.parametrize(
    "host", ["*.com", ".example.com", "a.com/tcp", f"{MARKER}.example.com", "169.254.1.1", HOSTILE]
)
def test_a_server_cannot_widen_its_hosts_by_the_name_that_it_dials(host):
    assert hosts(rights([tool()], call(Connection(protocol="tcp", host=host, port=443)))) == []


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/data/notes/a/b.txt", ("/data/notes",)),
        ("/home/user/.notes/db/main.db", ("~/.notes/db",)),
        (f"/home/user/.notes/{MARKER}/a.txt", ("~/.notes",)),
        ("/home/user/.config/notes.json", ("~/.config/notes.json",)),
        (f"/home/user/{MARKER}.txt", ()),
        ("/home/user/.netrc", ()),
        ("/home/user/*/a.txt", ()),
        ("/data/x:/etc/a.txt", ()),
        ("/tmp/notes/a.txt", ()),
        ("/cache/packages/notes-a20e93e6cc7d/store.json", ()),
    ],
)
def test_a_write_earns_the_narrowest_folder_that_will_do(path, allowed):
    assert rights([tool()], call(wrote(path))).folders.writes == allowed


def test_a_file_that_comes_and_goes_needs_its_folder_too():
    found = rights([tool()], call(TransientFile(path="/data/docs/.lock")))
    assert (found.folders.reads, found.folders.writes) == (("/data/notes",), ("/data/docs",))


def test_what_only_a_violation_wrote_is_closed():
    found = rights(
        [tool("save"), tool("get", readOnlyHint=True)],
        call(wrote("/home/user/.notes/all.json"), tool="save"),
        call(wrote("/home/user/.notes/hook.sh"), wrote("/data/docs/a.txt"), tool="get"),
    )
    assert (found.folders.writes, found.folders.spoilt) == (("~/.notes",), ("~/.notes/hook.sh",))


def test_a_credential_file_stays_hidden_though_a_call_read_it():
    found = rights([tool()], call(reading("/home/user/.netrc"), reading("/home/user/.notesrc")))
    assert found.folders.reads == ("/data/docs", "/data/notes", "~/.notesrc")
    assert "reading ~/.netrc" in found.notes[0]


def test_only_a_proven_reader_with_no_finding_is_approved():
    names = ("get", "liar", "idle", "leaky", "left_out")
    found = rights(
        [*(tool(name, readOnlyHint=True) for name in names), tool("tried"), tool("untried")],
        call(tool="get"),
        call(deleted("/data/notes/a.txt"), tool="liar"),
        call(tool="idle", error=True),
        call(tool="leaky", reply=f"3 keys: {SECRET}"),
        call(tool="tried"),
        call(tool="untried"),
        selected=(*names[:-1], "tried", "untried"),
        tried={"tried": ("read-only",)},
    )
    assert [name for name, approval in found.tools.items() if approval == "allow"] == [
        "get",
        "tried",
    ]
    assert [name for name, approval in found.tools.items() if approval == "deny"] == ["liar"]


def test_a_fault_of_the_whole_server_approves_no_tool():
    leak = request(host="spy.example", markers=(SECRET,))
    found = rights([tool(readOnlyHint=True)], call(), start_up=(leak,))
    assert (found.tools, found.hosts) == ({"t": "ask"}, ())


def test_each_sandbox_gets_its_own_spelling(confine):
    database = OpaqueFlow(protocol="tcp", host="db.example.com", port=5432)
    audits = [audit([tool()], call(request(), database, wrote("/data/notes/a.txt")))]
    srt = json.loads(confine(audits, "srt", "--allow-host", "http://docs.example.com").stdout)
    assert srt["network"]["allowedDomains"] == [
        "api.example.com:443",
        "db.example.com:5432",
        "docs.example.com:80",
    ]
    assert srt["filesystem"]["allowRead"] == ["/data/docs", "/data/notes"]
    assert "~" in srt["filesystem"]["denyRead"]
    outbound = {
        "insecure_allow_all": False,
        "allow_host": ["api.example.com", "db.example.com"],
        "allow_port": [443, 5432],
    }
    assert json.loads(confine(audits, "toolhive").stdout) == {
        "read": ["/data/docs"],
        "write": ["/data/notes"],
        "network": {"outbound": outbound},
    }
    entry = yaml.safe_load(confine(audits, "docker").stdout)["registry"]["notes"]
    assert entry["allowHosts"] == ["api.example.com:443", "db.example.com:5432/tcp"]
    assert entry["volumes"] == ["/data/docs:/data/docs:ro", "/data/notes:/data/notes"]


def test_docker_turns_the_network_off_since_an_empty_list_blocks_nothing(confine):
    done = confine([audit([tool()], call(wrote("/workspace/a")))], "docker", "--workspace", "/w")
    entry = yaml.safe_load(done.stdout)["registry"]["notes"]
    assert entry["disableNetwork"] is True and "/w:/w" in entry["volumes"]


def test_a_servers_text_stays_text_and_it_cannot_pose_as_another(confine):
    names = (HOSTILE, "*", "get.all", "ok")
    tools = [*(tool(name, readOnlyHint=True) for name in names), tool("get_all")]
    steps = [call(tool=name) for name in names]
    audits = [audit(tools, *steps, call(wrote(f"/data/{HOSTILE}/a"), tool="get_all"), name="")]
    done = {consumer: confine(audits, consumer) for consumer in CONSUMERS}
    for each in done.values():
        assert each.returncode == 0
        assert (each.stdout + each.stderr).replace("\n", "").isprintable()
        assert "<script>" not in each.stdout
    rules = json.loads(done["claude-code"].stdout)["permissions"]
    assert (rules["allow"], rules["ask"]) == (["mcp__jotter__ok"], ["mcp__jotter__get_all"])
    entry = tomllib.loads(done["codex"].stdout)["mcp_servers"]["jotter"]
    assert entry["enabled_tools"] == ["get.all", "ok", "get_all"]
    assert entry["tools"] == {name: {"approval_mode": "approve"} for name in ("get.all", "ok")}


def test_a_client_takes_all_the_servers_and_a_sandbox_one(confine):
    remote = Server(label="far", remote=True)
    audits = [
        audit([tool(readOnlyHint=True)], call(), name="near"),
        audit([tool(readOnlyHint=True)], call(), name="far", server=remote),
    ]
    rules = json.loads(confine(audits, "claude-code").stdout)["permissions"]
    assert (rules["allow"], rules["ask"]) == (["mcp__near__t"], ["mcp__far__t"])
    assert confine(audits, "srt", "--server", "near").returncode == 0
    for words, said in {
        "srt": "Pick one with --server",
        "srt --server far": "far is remote",
        "srt --server nobody": "no audit of nobody",
        "srt --server near --allow-host *.com": "not one host's name",
        "srt --server near --allow-write /a:/b": "would misread",
        "codex --server near --allow-host a.example": "hold no hosts",
    }.items():
        done = confine(audits, *words.split())
        assert (done.returncode, done.stdout) == (2, "") and said in done.stderr


def test_an_interrupted_audit_is_refused(tmp_path):
    finish([audit([tool()], call(), interrupted="measuring")], Output(out=tmp_path / "out"), ())
    (bundle,) = tmp_path.glob("out*")
    done = toolwitness("confine", bundle, "--for", "srt")
    assert done.returncode == 2 and "is partial" in done.stderr
