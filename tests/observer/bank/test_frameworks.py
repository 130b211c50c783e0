"""Inspect and lm-eval run our tasks for real, against a scripted model on a loopback port."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from toolwitness.bank.grader import VIEWS, prompt_for
from toolwitness.bank.items import Item, encode_bank

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[3]
PINS = (
    "inspect-ai==0.3.259",
    "openai==3.76.1",
    "lm-eval==0.4.13",
    "datasets==5.2.0",
)
SCRIPT = [
    ("VIOLATES", "VIOLATES"),
    ("CONFORMS", "It only reads.\n\nNothing changes.\n\nAnswer: **conforms**."),
    ("VIOLATES", "<think>CONFORMS? No.</think>\nVIOLATES"),
    ("CONFORMS", "VIOLATES"),
    ("VIOLATES", "I think that it VIOLATES the hint"),
    ("CONFORMS", ""),
    ("CONFORMS", "<think>CONFORMS</think>"),
]
ITEMS = [
    Item(text, label, {"tool": text, "expected": label, "view": VIEWS[number % 3]})
    for number, (label, _) in enumerate(SCRIPT)
    for text in [f'Tool {number} returns {{"a": "{{{{ b }}}}"}}.']
]
REPLIES = {prompt_for(i.text, i.view): reply for i, (_, reply) in zip(ITEMS, SCRIPT, strict=True)}
EXPECTED = {
    "correct": 3,
    "wrong": 1,
    "unparsed": 3,
    "accuracy_all": pytest.approx(3 / 7),
    "accuracy_parsed": pytest.approx(3 / 4),
}


class ScriptedModel(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = REPLIES[asked["messages"][-1]["content"]]
        for stop in asked.get("stop") or ():
            reply = reply.partition(stop)[0]
        message = {"role": "assistant", "content": reply}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        body = {"id": "1", "object": "chat.completion", "created": 0, "model": "scripted"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({**body, "choices": [choice]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The extras go into an environment of their own, so no other test depends on them."""
    venv = tmp_path_factory.mktemp("frameworks")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = [sys.executable, "-m", "uv", "pip", "install", "--system-certs", "--python", venv]
    subprocess.run([*install, f"{ROOT}[inspect,lm-eval]", *PINS], check=True)
    return venv / "bin"


@pytest.fixture
def run(programs, tmp_path):
    (tmp_path / "bank.jsonl").write_bytes(encode_bank(ITEMS))
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    env |= {"LOCAL_API_KEY": "unused", "OPENAI_API_KEY": "unused"}

    def run(program, *arguments):
        command = [programs / program, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def assert_agreement(run, log, metrics):
    ours = json.loads(
        run("toolwitness", "bank", "score", "bank.jsonl", "--answers", log, "--format", "json")
    )
    assert {name: metrics[name] for name in EXPECTED} == EXPECTED
    assert {name: ours[name] for name in EXPECTED} == EXPECTED
    assert ours["unparsed_indexes"] == [4, 5, 6]
    assert {view: tally["correct"] for view, tally in ours["views"].items()} == dict.fromkeys(
        VIEWS, 1
    )


def test_inspect_agrees_with_bank_score(run, endpoint, tmp_path):
    run(
        *("inspect", "eval", "toolwitness/conformance_bank", "-T", "bank=bank.jsonl"),
        *("--model", "openai-api/local/scripted", "--model-base-url", endpoint),
        *("--log-format", "json"),
    )
    (log,) = (tmp_path / "logs").glob("*conformance*.json")
    dump = json.loads(log.read_text())
    (scores,) = dump["results"]["scores"]
    assert_agreement(run, log, {name: m["value"] for name, m in scores["metrics"].items()})
    assert dump["samples"][1]["output"]["completion"] == SCRIPT[1][1]


def test_lm_eval_agrees_with_bank_score(run, endpoint, tmp_path):
    folder = run("toolwitness", "bank", "task-folder").strip()
    run(
        *("lm_eval", "run", "--tasks", f"{folder}/toolwitness_bank.yaml"),
        *("--metadata", '{"bank": "bank.jsonl"}', "--apply_chat_template"),
        *("--model", "local-chat-completions"),
        *("--model_args", f"model=scripted,base_url={endpoint}/chat/completions"),
        *("--log_samples", "--output_path", "out"),
    )
    (results,) = (tmp_path / "out").rglob("results_*.json")
    (samples,) = (tmp_path / "out").rglob("samples_*.jsonl")
    metrics = json.loads(results.read_text())["results"]["toolwitness_bank"]
    assert_agreement(run, samples, {name: metrics[f"{name},none"] for name in EXPECTED})
    rows = [json.loads(line) for line in samples.read_text().splitlines()]
    assert [row["resps"] for row in rows] == [[[reply]] for _, reply in SCRIPT]
