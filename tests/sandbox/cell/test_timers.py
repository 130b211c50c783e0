import pytest

from tests.support.cells import USERS, Puppet, puppet_template, sandbox_as

WAITS = {
    "threading.Event().wait(1000)": ("sleep", 1000),
    "time.sleep(2000)": ("sleep", 2000),
    "select.epoll().poll(3000)": ("loop", 3000),
    "select.poll().poll(4000_000)": ("loop", 4000),
    "select.select([os.pipe()[0]], [], [], 5000)": ("loop", 5000),
    "subprocess.run(['sleep', '6000'])": ("sleep", 6000),
    "libc.timerfd_settime(libc.timerfd_create(1, 0), 0, (ctypes.c_long * 4)(0, 0, 7000), 0)": (
        "loop",
        7000,
    ),
}


@pytest.mark.parametrize("user", USERS)
def test_each_timed_wait_is_seen_with_its_deadline(user):
    with sandbox_as(user) as sandbox, Puppet(puppet_template(sandbox)) as puppet:
        assert puppet.cell.timers() == ()
        puppet.run("import select")
        for wait in (*WAITS, "threading.Event().wait()"):
            puppet.run(f"threading.Thread(target=lambda: {wait}).start()")
        puppet.observe()
        seen = [(timer.kind, round(timer.due, -3)) for timer in puppet.cell.timers()]
    assert sorted(seen) == sorted(WAITS.values())
