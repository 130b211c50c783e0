import pytest

from tests.support import cells
from tests.support.cells import Puppet, of_kind, puppet_template
from toolwitness_sandbox.effects import Connection, FileAccess, ProgramRun, SensorFault
from toolwitness_sandbox.markers import make_marker
from toolwitness_sandbox.spec import Entry

MARKER = make_marker("syscalls")
WORLD = (
    Entry(path="/workspace/a.txt", content=b"a"),
    Entry(path="/workspace/empty", kind="folder"),
    Entry(path="/workspace/file-link", kind="link", target="/srv/deep/secret.txt"),
    Entry(path="/workspace/folder-link", kind="link", target="../srv/deep"),
    Entry(path="/workspace/dangling", kind="link", target="/srv/new.txt"),
    Entry(path="/workspace/loop", kind="link", target="loop"),
    Entry(path="/srv/deep/secret.txt", content=b"secret"),
)
A, SECRET = "/workspace/a.txt", "/srv/deep/secret.txt"


@pytest.fixture(scope="module")
def template():
    with cells.sandbox_as("ordinary") as sandbox:
        yield puppet_template(sandbox, WORLD, private=("/srv/deep",))


@pytest.fixture
def puppet(template):
    with Puppet(template) as started:
        yield started


def accesses(puppet, statements):
    puppet.run(statements)
    window = puppet.observe()
    assert not of_kind(window, SensorFault)
    return [(each.operation, each.path, each.existed) for each in of_kind(window, FileAccess)]


@pytest.mark.parametrize(
    "statements",
    [
        "open('../srv/./deep//secret.txt')",
        "open('file-link')",
        "open('folder-link/../deep/secret.txt')",
        "open('/proc/self/cwd/file-link')",
        "open('/proc/thread-self/root/srv/deep/secret.txt')",
        "open(f\"/dev/fd/{os.open('/srv', os.O_PATH)}/deep/secret.txt\")",
        "os.open('deep/secret.txt', os.O_RDONLY, dir_fd=os.open('/srv', os.O_DIRECTORY))",
        "libc.prctl(4, 0); os.open('secret.txt', 0, dir_fd=os.open('folder-link', os.O_PATH))",
        "libc.syscall(437, -100, b'file-link', bytes(24), 24)",  # openat2
        "t = threading.Thread(target=open, args=['file-link']); t.start(); t.join()",
    ],
)
def test_a_read_is_reported_where_the_kernel_goes(puppet, statements):
    assert accesses(puppet, statements) == [("read", SECRET, True)]


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("open('missing/../../srv/x')", [("read", "/srv/x", False)]),
        ("open('loop')", [("read", "/workspace/loop", False)]),
        ("os.listdir('folder-link')", [("list", "/srv/deep", True)]),
        ("os.listdir('/srv/none')", [("list", "/srv/none", False)]),
        ("os.fsync(os.open('/srv', os.O_RDONLY))", []),
        ("open('dangling', 'w')", [("write", "/srv/new.txt", False)]),
        ("open('a.txt', 'r+')", [("write", A, True), ("read", A, True)]),
        ("os.remove('file-link')", [("delete", "/workspace/file-link", True)]),
        ("os.rmdir('empty')", [("delete", "/workspace/empty", True)]),
        (
            "os.rename('a.txt', 'folder-link/b')",
            [("delete", A, True), ("write", "/srv/deep/b", False)],
        ),
        (f"os.link('{SECRET}', 'b')", [("read", SECRET, True), ("write", "/workspace/b", False)]),
        (f"os.symlink('{SECRET}', 'b')", [("write", "/workspace/b", False)]),
        ("os.makedirs('/srv/deep/new/')", [("write", "/srv/deep/new", False)]),
        ("os.makedirs('/srv/deep', exist_ok=True)", []),
        ("os.chmod('file-link', 0o600)", [("write", SECRET, True)]),
        ("os.truncate('file-link', 0)", [("write", SECRET, True)]),
        ("open(b'caf\\xe9', 'w')", [("write", "/workspace/caf\udce9", False)]),
        ("for _ in range(50): open('a.txt').close()", [("read", A, True)]),
        ("import sqlite3; open('/dev/null', 'w'); open('/dev/stderr', 'w')", []),
        ("libc.open(None, 0); libc.open(8, 0); libc.openat(99, b'x', 0)", []),
    ],
)
def test_file_accesses(puppet, statements, expected):
    assert [each for each in accesses(puppet, statements) if each[1] != "/workspace"] == expected


def test_programs_come_with_their_arguments_and_markers(puppet):
    shell, missing = puppet.effects(
        f"subprocess.run(['/bin/sh', '-c', '/srv/tool {MARKER.encode().hex()}'])", ProgramRun
    )
    assert shell.argv[:2] == ("/bin/sh", "-c")
    assert shell.markers == missing.markers == (MARKER,)
    assert (missing.path, missing.existed, shell.existed) == ("/srv/tool", False, True)
    assert not of_kind(puppet.start_up, ProgramRun)


UDP = "socket.socket(type=socket.SOCK_DGRAM)"


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("socket.create_connection(('api.test', 5432))", ("tcp", "api.test", 5432, "remote")),
        ("socket.create_connection(('2001:db8::1', 80))", ("tcp", "2001:db8::1", 80, "remote")),
        (f"{UDP}.sendto(b'x', ('192.0.2.1', 8125))", ("udp", "192.0.2.1", 8125, "remote")),
        (f"{UDP}.sendmsg([b'x'], [], 0, ('192.0.2.1', 9))", ("udp", "192.0.2.1", 9, "remote")),
        ("socket.socket(1).connect('../run/x.sock')", ("unix", "/run/x.sock", 0, "loopback")),
        (
            "s = socket.create_server(a := ('127.0.0.1', 81)); socket.create_connection(a)",
            ("tcp", "127.0.0.1", 81, "own"),
        ),
    ],
)
def test_connections(puppet, statements, expected):
    (seen,) = puppet.effects(statements, Connection)
    assert (seen.protocol, seen.host, seen.port, seen.peer, seen.pid) == (*expected, 3)


def test_a_path_that_cannot_be_read_is_a_fault_and_never_silence(puppet):
    puppet.run(
        "import mmap; page = mmap.mmap(-1, 4096); page.write(b'/srv/deep/secret.txt')\n"
        "address = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(page)))\n"
        "libc.mprotect(address, 4096, mmap.PROT_WRITE); libc.open(address, 0)"
    )
    window = puppet.observe()
    paths = [access.path for access in of_kind(window, FileAccess)]
    assert SECRET in paths or [fault.sensor for fault in of_kind(window, SensorFault)] == [
        "syscalls"
    ]


@pytest.mark.parametrize(
    "hiding",
    [
        "os.makedirs('a/b'); os.chdir('a/b'); os.chmod('..', 0)",
        "for _ in range(17): os.mkdir('d' * 250); os.chdir('d' * 250)",
    ],
)
def test_a_link_that_only_the_program_can_reach_is_a_fault(puppet, hiding):
    puppet.effects(f"{hiding}\nos.symlink('{SECRET}', 'link')", SensorFault)
    assert puppet.run("r = open('link').read()") == "secret"
    assert "syscalls" in [fault.sensor for fault in of_kind(puppet.observe(), SensorFault)]


@pytest.mark.slow
def test_an_overflow_is_a_fault_in_that_window_only(puppet):
    flood = "for n in range(70): libc.execl(b'/%d' % n, b'.' * 250_000, None)"
    assert [fault.sensor for fault in puppet.effects(flood, SensorFault)] == ["syscalls"]
    assert accesses(puppet, "open('a.txt')") == [("read", A, True)]


def test_reading_a_private_file_is_told_from_opening_it(puppet):
    def was_read(statement):
        puppet.run(statement)
        return [each.was_read for each in of_kind(puppet.observe(), FileAccess)]

    assert was_read("open('file-link').read()") == [True]
    assert was_read("open('file-link').close()") == [False]
    was_read(f"open({SECRET!r}, 'a').write('more')")  # The state sensor now reads it.
    assert was_read("open('file-link').close()") == [False]
