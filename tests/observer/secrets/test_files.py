import base64
import json
import shutil
from dataclasses import replace
from functools import partial

import pytest

from tests.support.audits import FORMATS, audit_of, outcome_of
from tests.support.bundles import toolwitness
from tests.support.scripts import write_server
from toolwitness.audit.masking import mask_audit
from toolwitness.bundle.read import read_bundle
from toolwitness.render.formats import render
from toolwitness.secrets.files import in_files
from toolwitness.secrets.masking import mask
from toolwitness.settings import Target
from toolwitness_policies.inside import Code
from toolwitness_policies.trace import Call, Run, Step
from toolwitness_sandbox.effects import Delta, FileAccess, StateChange, Window

SECRET = "made-up-7Qx2Lm9Z"


def audit_with(target, result=None, effects=(), arguments=None):
    call = Call(id=1, tool="show", arguments=arguments or {}, reply={"result": result or {}})
    step = Step(phase="call", call=call, window=Window(effects=effects))
    audit = audit_of(target=target)
    runs = (Run(id=1, purpose="discover", steps=(step,)),)
    return replace(audit, trace=replace(audit.trace, runs=runs))


def masked_step(*arguments, **options):
    return mask_audit(audit_with(*arguments, **options)).trace.runs[0].steps[0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", 'API_KEY: str = "{}"'),
        ("a.py", 'key = os.getenv("MAPS_KEY", "{}")'),
        ("a.py", "connect(user='me', password='{}')"),
        ("a.py", 'URL = "postgresql://me:{}@db/app"'),
        ("a.js", "const token = process.env.TOKEN || `{}`;"),
        ("a.ts", "headers: {{ Authorization: 'Bearer {}' }}"),
        ("a.go", 'clientSecret := "{}"'),
        ("a.yaml", "mail:\n  smtp_password: {}  # rotate"),
        ("a.yaml", "env:\n- name: DB_PASSWORD\n  value: {}"),
        ("a.yaml", "api_keys:\n  - other-7Qx\n  - {}"),
        ("a.yaml", "password: |\n  {}"),
        ("a.json", '{{"db": {{"pw": "{}"}}}}'),
        ("a.json", '{{"tokens": ["other-7Qx", "{}"]}}'),
        ("a.ini", "[db]\r\npasswd = {}\r\n"),
        ("a.toml", "secret_key_base = '''{}'''".replace("'", '"')),
        ("a.xml", "<db><password>{}</password></db>"),
        ("a.properties", "spring.datasource.password={}"),
        ("a.csv", "user,password\nme,{}"),
        ("a.sh", "client --password {} --verbose"),
        ("Makefile", "\tcurl -u me:{} https://x.test"),
        ("a.conf", "requirepass {}"),
        ("notes.md", "See https://x.test/feed?a=1&token={}&b=2"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_secret_in_a_file_is_masked_where_it_has_no_label(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.format(SECRET).encode(encoding))
    masked = mask(
        f"got {SECRET} and {SECRET[:5]}… and …{SECRET[-5:]}", Target(mounts=(str(tmp_path),))
    )
    assert [word[:9] for word in masked.replace("…", "").split()[1::2]] == ["__MASKED_"] * 3


def test_ordinary_code_and_replies_are_left_alone(tmp_path):
    (tmp_path / "a.py").write_text(
        'token = read_token(request)\nTOKEN_VARIABLE = "ACME_TOKEN"\nkey = "title"\n'
        'password = os.environ["DB_PASSWORD"]\nHELP = {"password": "The password of the user."}\n'
        'META_KEY = "io.acme/related-task"\nSESSION_HEADER = "Mcp-Session-Id"\n'
        'FIELDS = ["password", "address"]\nheader = f"Bearer {token}"\n'
    )
    text = (
        "read_token(request) ACME_TOKEN title DB_PASSWORD The password of the user. address\n"
        'Invalid token: expired. {"key": "OPS-12", "next_page_token": "a8Kq2mZ7xT4bW9nL3vR6"}\n'
        "io.acme/related-task Mcp-Session-Id\n"
        "commit 0a1b2c3d4e5f6a7b8c9d0e1f2a3b4c5d0a1b2c3d\npassword: Field required"
    )
    assert mask(text, Target(workspace=str(tmp_path))) == text


@pytest.mark.parametrize(
    "token", ["ghp_" + "a1B2" * 9, "AKIA" + "A2B3" * 4, "SG." + "a1B" * 7 + "c." + "d4E" * 14 + "f"]
)
def test_an_issuers_token_is_masked_wherever_it_came_from(token):
    assert mask(f"found {token} there", Target()) == "found __MASKED_TOKEN__ there"


def test_a_private_key_in_a_file_is_masked_line_by_line(tmp_path):
    lines = base64.encodebytes(bytes(range(200))).decode().splitlines()
    key = "\n".join(["-----BEGIN PRIVATE KEY-----", *lines, "-----END PRIVATE KEY-----"])
    (tmp_path / "account.json").write_text(json.dumps({"pem": key}))
    assert mask(lines[1], Target(workspace=str(tmp_path))) == "__MASKED_PRIVATE_KEY_2__"


def test_a_secret_that_no_text_file_holds_is_masked_by_its_field():
    row = Delta(where="users[id=3].password", field="password", before=SECRET)
    effects = (StateChange(path="/workspace/a.db", change="modified", deltas=(row,)),)
    result = {"text": "+smtp_password: swordfish\n", "row": {"apiKey": "open-7-up"}}
    step = repr(masked_step(Target(), result, effects))
    assert not any(secret in step for secret in (SECRET, "swordfish", "open-7-up"))


def test_a_tables_definition_is_no_secret_whatever_its_name():
    table = Delta(where="table token", after="CREATE TABLE token (id INTEGER, used INTEGER)")
    effects = (StateChange(path="/workspace/a.db", change="modified", deltas=(table,)),)
    assert table.after in repr(masked_step(Target(), {}, effects))


def test_the_audits_own_arguments_are_no_secrets():
    step = masked_step(Target(), {"password": "sample-5x"}, arguments={"password": "sample-5x"})
    assert step.call.arguments == step.call.reply["result"] == {"password": "sample-5x"}


def test_the_name_of_a_tool_is_no_secret(tmp_path):
    (tmp_path / "a.py").write_text('ROTATE_TOKEN = "vault_rotate_now"')
    audit = audit_of(idle=["vault_rotate_now"], target=Target(workspace=str(tmp_path)))
    assert mask_audit(audit) == audit


def test_in_a_large_workspace_the_opened_files_are_searched_and_none_outside(tmp_path):
    (tmp_path / "given/deep").mkdir(parents=True)
    for number in range(300):
        (tmp_path / f"given/{number}.txt").touch()
    (tmp_path / "given/deep/a.ini").write_text(f"password={SECRET}")
    (tmp_path / "other.ini").write_text("password=elsewhere-7")
    (tmp_path / "given/link").symlink_to(tmp_path / "other.ini")
    paths = ("/workspace/deep/a.ini", "/workspace/link", "/workspace/../other.ini")
    reads = tuple(FileAccess(path=path, operation="read") for path in paths)
    target = Target(workspace=str(tmp_path / "given"))
    step = masked_step(target, {"text": f"{SECRET} elsewhere-7"}, reads)
    assert step.call.reply["result"] == {"text": "__MASKED_PASSWORD__ elsewhere-7"}


def test_a_short_secret_is_masked_and_its_look_alikes_are_not():
    result = {"text": "with 47110, pin=abc; 1.47110 s, 147110, abc", "number": 47110}
    step = masked_step(Target(env={"PASSWORD": "47110", "PIN": "abc"}), result)
    assert step.call.reply["result"] == {
        "text": "with __MASKED_PASSWORD__, pin=__MASKED_PIN__; 1.47110 s, 147110, abc",
        "number": "__MASKED_PASSWORD__",
    }


SERVER = """
import sys
from settings import API_KEY, DATABASE_URL
if "--fail" in sys.argv:
    sys.exit(f"refused {API_KEY}")
@server.tool(read_only=True)
def show_settings():
    return [DATABASE_URL.split(":")[2], API_KEY, os.environ["PASSWORD"]]
@server.tool(read_only=True)
def show_branch():
    open("branch.yaml", "w").write("open: true")
    return show_settings()
"""


@pytest.mark.slow
def test_no_output_of_a_real_audit_holds_a_secret(tmp_path):
    for name, text in {
        "server/settings.py": 'DATABASE_URL = "pg://me:made-up-one@db/x"\nAPI_KEY = "made-up-two"',
        "branch/branch.yaml": "name: North\nsmtp_password: made-up-three\n",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    options = ["--workspace", "branch", "--env", "PASSWORD=47110", "--late", "0.2"]
    command = ["--", *write_server(tmp_path / "server", SERVER)]
    # Only a process of its own shows all that reaches the terminal while a server runs.
    command_line = partial(toolwitness, cwd=tmp_path, own_process=True)
    runs = [
        command_line("audit", "--out", "out/bundle", *options, *command),
        command_line("audit", *options, *command, "--fail"),
        command_line("replay", "out/bundle", "show_branch/read-only", "--yes"),
    ]
    shutil.rmtree(tmp_path / "branch")
    runs += [
        toolwitness("bank", "export", "out/bundle", "--out", "out/bank.jsonl", cwd=tmp_path),
        toolwitness("report", "out/bundle", "--format", "json", cwd=tmp_path),
    ]
    assert [run.returncode for run in runs] == [1, 3, 1, 0, 1]
    assert "refused __MASKED_API_KEY__" in runs[1].stderr
    stored = read_bundle(tmp_path / "out/bundle")
    assert "smtp_password: __MASKED_SMTP_PASSWORD__" in repr(stored.report)
    texts = [run.stdout + run.stderr for run in runs]
    texts += [render(outcome_of(stored), format, verbose=True) for format in FORMATS]
    texts += [file.read_text() for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert not [text for text in texts if "made-up-" in text or '"47110' in text]
    again = {claim["id"]: claim["verdict"] for claim in json.loads(runs[-1].stdout)["claims"]}
    assert again == {claim.id: claim.verdict for claim in stored.report.claims}


def test_counts_and_rates_of_tokens_are_no_secrets():
    figures = {
        "median_output_tokens_per_second": "fastest",
        "median_time_to_first_token_seconds": "14.939",
        "completion_tokens": 51234,
    }
    reply = {**figures, "text": json.dumps(figures)}
    assert masked_step(Target(), reply).call.reply["result"] == reply
    for name, value in {"token": "734512", "password": "14.939", "api_tokens": SECRET}.items():
        assert value not in str(masked_step(Target(), {name: value}).call.reply)


def test_the_working_folder_is_no_password():
    reply = {"env": {"PWD": "/workspace"}, "text": "PWD=/workspace", "path": "/workspace/a"}
    assert masked_step(Target(), reply).call.reply["result"] == reply
    assert "swordfish" not in str(masked_step(Target(), {"PWD": "/swordfish"}).call.reply)


@pytest.mark.parametrize("path", ["/etc/nsswitch.conf", "/etc/ssl/openssl.cnf"])
def test_the_systems_stock_settings_hold_no_secret(path):
    """`passwd: files` would mask that word in every URL."""
    assert list(in_files(Target(), (), [path])) == []


@pytest.mark.parametrize(
    "line", ["const credentials = await load(user);", "token = new Token(user)", "x; key = not a.b"]
)
def test_code_in_a_reply_is_no_secret(line):
    text = f"{line}\nawait new not"
    assert mask(text, Target()) == text


def test_a_password_may_begin_with_a_keyword():
    assert "Summer" not in mask("DB_PASSWORD=new Summer.2024x", Target())


def test_a_random_string_in_stored_code_is_masked_unless_it_is_an_offered_id():
    key, offered = "q7Lm2Xz9Rk4Vb8Nw1Ty6Hs3D", "9f8e7d6c5b4a39281706f5e4d3c2b1a0"
    source = f'client = Maps("{key}")\nICONS = ["{offered}", "application/x-www-form"]\n'
    audit = audit_with(Target(), {"uris": [f"icon://{offered}"]})
    (run,) = audit.trace.runs
    asking = Step(
        phase="call",
        call=Call(id=2, tool="get", arguments={"uri": f"icon://{offered}"}),
        window=Window(),
    )
    runs = (replace(run, steps=(*run.steps, asking)),)
    trace = replace(audit.trace, runs=runs, code=Code(sources={"server.py": source}))
    masked = mask_audit(replace(audit, trace=trace)).trace
    assert masked.code.sources["server.py"] == source.replace(key, "__MASKED_KEY_IN_CODE__")
    assert masked.runs == runs
