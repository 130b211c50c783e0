"""Pipes, windows and the end of a cell."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support import cells
from tests.support.cells import SECONDS, Puppet, of_kind, puppet_template
from tests.support.waiting import wait_for
from toolwitness_sandbox import native
from toolwitness_sandbox.effects import HttpRequest, Leftover, SensorFault, StateChange
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.spec import Contents, Entry, Limits, Program, Upstream


@pytest.fixture(scope="module")
def sandbox():
    with cells.sandbox_as(cells.USERS[0]) as opened:
        yield opened


@pytest.fixture(scope="module")
def template(sandbox):
    return puppet_template(sandbox, [Entry(path="/workspace/a.txt", content=b"a")])


@pytest.fixture
def puppet(template):
    with Puppet(template) as started:
        yield started


def changed(window):
    return [change.path for change in of_kind(window, StateChange)]


def test_lines_timeouts_and_the_end_of_output(puppet):
    cell = puppet.cell
    assert cell.read_line(0) is None
    puppet.send("os.write(1, b'one\\n\\nhal'); os.write(2, b'\\xff!'); input(); os._exit(7)")
    assert [cell.read_line(SECONDS), cell.read_line(SECONDS)] == [b"one\n", b"\n"]
    assert cell.read_line(0.01) is None
    cell.write(b"\n")
    assert [cell.read_line(SECONDS), cell.read_line(SECONDS)] == [b"hal", b""]
    assert puppet.observe().exit_code == 7
    cell.write(b"to nobody\n")
    cell.close()
    assert cell.stderr() == "\ufffd!"


def test_writing_never_waits_for_the_program(puppet):
    puppet.send("signal.pause()")
    puppet.cell.write(b"x" * (4 << 20))
    assert puppet.observe().quiet


def test_a_crash_ends_the_output_though_a_child_holds_it(puppet):
    puppet.send("subprocess.Popen(['sleep', '1000']); os.abort()")
    assert puppet.cell.read_line(SECONDS) == b""
    last = puppet.cell.stop(SECONDS)
    assert last.exit_code == -signal.SIGABRT
    assert [leftover.argv for leftover in of_kind(last, Leftover)] == [("sleep", "1000")]


def test_a_window_stays_open_while_a_thread_works(puppet):
    puppet.run(
        "def work():\n"
        "    while time.thread_time() < 0.2: pass\n"
        "    open('late.txt', 'w').close()\n"
        "threading.Thread(target=work).start()"
    )
    window = puppet.observe()
    assert window.quiet
    assert changed(window) == ["/workspace/late.txt"]


def test_a_window_stays_open_along_a_chain_of_processes_and_requests(puppet):
    fetch = 'import urllib.request as u; u.urlopen("https://api.test/").read()'
    line = f"ls -R /etc | sort | cat > /dev/null; {cells.PYTHON} -c '{fetch}'; echo > end.txt"
    puppet.run(f"subprocess.Popen({line!r}, shell=True)")
    window = puppet.observe()
    assert [request.host for request in of_kind(window, HttpRequest)] == ["api.test"]
    assert "/workspace/end.txt" in changed(window)


def test_a_runnable_thread_is_never_quiet(puppet):
    puppet.send("os.nice(19)\nwhile True: pass")
    assert not puppet.cell.observe(at_most=0.1).quiet


def test_a_late_effect_is_dated_by_when_it_happened(puppet):
    puppet.run("log = open('log.txt', 'a', buffering=1)")
    puppet.observe()
    puppet.run(
        "time.sleep(0.1); print(1, file=log); open('b.txt', 'w').close(); os.remove('a.txt')"
    )
    window = puppet.cell.observe(at_least=0.4)
    changes = of_kind(window, StateChange)
    assert len(changes) == 3
    assert all(window.opened + 0.08 < change.at < window.closed - 0.38 for change in changes)


@pytest.mark.parametrize(
    ("statements", "grace", "exit_code"),
    [
        ("import atexit; atexit.register(flush)", SECONDS, 0),
        (
            "signal.signal(15, lambda *_: (flush(), os._exit(5)))\n"
            "threading.Timer(1000, print).start()",
            0.5,
            5,
        ),
    ],
)
def test_stop_has_what_is_done_at_exit(puppet, statements, grace, exit_code):
    puppet.run(f"def flush(): open('flushed.txt', 'w').close()\n{statements}")
    last = puppet.cell.stop(grace)
    assert (last.exit_code, changed(last)) == (exit_code, ["/workspace/flushed.txt"])
    assert not of_kind(last, Leftover)
    assert [entry.path for entry in puppet.cell.collect("/workspace/flushed.txt")] == changed(last)


def test_stop_waits_for_a_program_that_is_busy_exiting(puppet):
    puppet.run(
        "import atexit, time\n"
        "def unload():\n"
        "    end = time.monotonic() + 1\n"
        "    while time.monotonic() < end: pass\n"
        "atexit.register(unload)"
    )
    last = puppet.cell.stop(0.8)
    assert (last.exit_code, last.terminated) == (0, False)


@pytest.mark.parametrize(
    ("wait", "was_stuck"), [("threading.Event().wait()", True), ("select.epoll().poll(60)", False)]
)
def test_stop_tells_a_stuck_thread_from_a_loop_with_a_timer(puppet, wait, was_stuck):
    puppet.run(f"import select, threading; threading.Thread(target=lambda: {wait}).start()")
    last = puppet.cell.stop(0.3)
    assert (last.terminated, last.was_stuck) == (True, was_stuck)


def test_stop_kills_a_program_that_ignores_everything(puppet):
    puppet.run("signal.signal(15, signal.SIG_IGN); os.kill(os.getppid(), signal.SIGSTOP)")
    puppet.send("signal.pause()")
    assert puppet.cell.stop(0.05).exit_code == -signal.SIGKILL


def test_planting_and_restoring_are_not_effects(puppet):
    puppet.run("open('a.txt', 'w').write('b'); held = open('held.txt', 'w')")
    puppet.observe()
    puppet.cell.plant([Entry(path="/workspace/new/p.txt", content=b"p")])
    assert puppet.run("r = open('new/p.txt', 'r+').read()") == "p"
    puppet.cell.restore(["/workspace"])
    assert puppet.run("r = open('a.txt').read(), sorted(os.listdir())") == [
        "a",
        ["a.txt", "held.txt"],
    ]
    assert changed(puppet.observe()) == []


@pytest.mark.parametrize("path", ["//p.txt", "/workspace//p.txt", "/workspace/./new/p.txt"])
def test_nor_are_they_however_the_path_is_spelt(puppet, path):
    puppet.observe()
    puppet.cell.plant([Entry(path=path, content=b"p")])
    assert puppet.run(f"r = open({path!r}).read()") == "p"
    assert changed(puppet.observe()) == []
    puppet.cell.restore([path])
    assert puppet.run(f"r = os.path.exists({path!r})") is False
    assert changed(puppet.observe()) == []


def test_connect_carries_both_directions_and_is_not_an_effect(puppet):
    with pytest.raises(ConnectionRefusedError):
        puppet.cell.connect(8080)
    puppet.run("server = socket.create_server(('127.0.0.1', 8080))")
    with puppet.cell.connect(8080) as stream:
        puppet.send("c, _ = server.accept(); c.sendall(c.makefile('rb').read().upper()); c.close()")
        stream.sendall(b"x" * 1_000_000)
        stream.shutdown(1)
        assert stream.makefile("rb").read() == b"X" * 1_000_000
    assert puppet.observe().effects == ()


def test_closing_a_connection_reaches_the_program(puppet):
    puppet.run("server = socket.create_server(('127.0.0.1', 8080))")
    puppet.cell.connect(8080).close()
    assert puppet.run("r = len(server.accept()[0].recv(1))") == 0


def test_cells_live_side_by_side(template):
    def use(number):
        with Puppet(template) as puppet:
            puppet.run(f"open('{number}.txt', 'w').close()")
            return changed(puppet.cell.observe(at_least=0.2))

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(use, range(8))) == [[f"/workspace/{n}.txt"] for n in range(8)]


def test_closed_cells_leave_nothing_in_the_worker(sandbox, template):
    Puppet(template).cell.close()
    worker = psutil.Process(sandbox.first._worker._process.pid)

    def held():
        with open(f"/proc/{worker.pid}/mountinfo") as mounts:
            return worker.num_fds(), len(list(mounts))

    descriptors, mounts = held()
    for _ in range(10):
        template.start(Upstream()).close()
    wait_for(lambda: held()[0] < descriptors + 10, SECONDS)  # The tap closes on its own thread.
    assert held()[1] == mounts


def test_start_adds_to_the_environment(sandbox):
    program = Program(command=("sh", "-c", "echo $A $B $PWD"), directory="/", env={"A": "1"})
    cell = sandbox.prepare(sandbox.resolve(program), Contents(), Limits()).start(
        Upstream(), {"B": "2"}
    )
    assert cell.read_line(SECONDS) == b"1 2 /workspace\n"
    cell.close()


def test_a_cell_whose_init_is_killed_reports_faults_in_every_window(sandbox, template):
    worker = psutil.Process(sandbox.first._worker._process.pid)
    before = set(worker.children(recursive=True))
    with Puppet(template) as puppet:
        new = set(worker.children(recursive=True)) - before
        next(process for process in new if process.parent() not in new).kill()
        assert puppet.cell.read_line(SECONDS) == b""
        for window in (puppet.observe(), puppet.cell.stop()):
            assert {f.sensor for f in of_kind(window, SensorFault)} == {"syscalls", "processes"}


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["close", "kill"])
def test_the_end_of_a_worker_ends_its_cells_and_whoever_waits(ending):
    with cells.sandbox_as(cells.USERS[0]) as sandbox, ThreadPoolExecutor(1) as threads:
        puppet = Puppet(puppet_template(sandbox))
        worker = psutil.Process(sandbox.first._worker._process.pid)
        family = [worker, *worker.children(recursive=True)]
        waiting = threads.submit(puppet.cell.observe, at_least=1000)
        sandbox.close() if ending == "close" else os.kill(worker.pid, signal.SIGKILL)
        with pytest.raises(SandboxError, match="closed" if ending == "close" else "unexpectedly"):
            waiting.result(SECONDS)
        assert not cells.survivors(family)
        puppet.cell.close()


def test_a_head_start_that_fails_is_no_error(monkeypatch, tmp_path):
    monkeypatch.setattr(native, "_early", early := [])
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    native.start_worker_early()
    assert early == []
