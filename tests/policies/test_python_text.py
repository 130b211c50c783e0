import sys
from concurrent.futures import ThreadPoolExecutor

from toolwitness_policies.python_text import module_of


class Litter:
    """Collecting it runs Python code, which lets another thread in while a tree is built."""

    def __init__(self):
        self.itself = self

    def __del__(self):
        sum(range(100))
        Litter.left -= 1
        if Litter.left > 0:
            Litter()


def test_threads_may_parse_at_once():
    def parse(depth):
        return parse(depth - 1) if depth else len(module_of("a = [[b] for b in c]\n" * 300).body)

    interval, Litter.left = sys.getswitchinterval(), 2000
    sys.setswitchinterval(1e-6)
    Litter()
    try:
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(parse, range(24))) == {300}
    finally:
        Litter.left = 0
        sys.setswitchinterval(interval)
