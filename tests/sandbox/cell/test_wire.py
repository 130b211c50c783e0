import io
import os
import random
from contextlib import suppress

from toolwitness_sandbox.effects import Delta, StateChange, Window
from toolwitness_sandbox.paths import follow
from toolwitness_sandbox.spec import Contents, Entry, Launch
from toolwitness_sandbox.wire import Channel

MESSAGE = (
    7,
    None,
    Launch(argv=("a", "caf\udce9"), env={"bytes": "x", "dict": "y"}),
    Contents(entries=(Entry(path="/a", content=b"\0\xff"), Entry(path="/b", modified=1.5))),
    Window(effects=(StateChange(path="/a", change="mode", deltas=(Delta(where="\ud800"),)),)),
)


class Trickle(io.BytesIO):
    """A stream that hands over a few bytes at a time."""

    def recv(self, size):
        return self.read(min(size, 7))

    sendall = io.BytesIO.write


def encoded():
    stream = Trickle()
    Channel(stream).send(*MESSAGE)
    return stream.getvalue()


def test_a_message_arrives_as_it_was_sent():
    assert Channel(Trickle(encoded())).receive() == MESSAGE


def test_a_damaged_stream_only_ever_ends():
    dice = random.Random(0)
    ended = 0
    for _ in range(500):
        data = bytearray(encoded())
        data[dice.randrange(len(data))] = dice.choice(b'[]{}",:0a\xff')
        try:
            Channel(Trickle(data)).receive()
        except EOFError:
            ended += 1
    assert ended > 250


def test_paths_are_followed_as_the_kernel_does(tmp_path):
    dice = random.Random(0)
    names = ["a", "b", "c", "d", "..", "."]

    def some_path(longest):
        return "/".join(dice.choices(names, k=dice.randint(1, longest)))

    for folder in ("a/a/a", "a/b", "b"):
        (tmp_path / "r/r/r" / folder).mkdir(parents=True)
    root = tmp_path / "r/r/r"
    for folder in ("", "a", "a/a", "a/b", "b"):
        (root / folder / "c").symlink_to(some_path(3))
        (root / folder / "d").symlink_to(root / some_path(2))
    found = 0
    for _ in range(2000):
        path, actual = f"{root}/{some_path(5)}", None
        with suppress(OSError):
            descriptor = os.open(path, os.O_PATH)
            actual = os.readlink(f"/proc/self/fd/{descriptor}")
            os.close(descriptor)
            found += 1
        resolved, exists = follow(path)
        assert (resolved if exists else None) == actual, path
    assert found > 200
