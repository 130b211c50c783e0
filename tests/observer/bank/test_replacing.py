import pytest

from tests.support.stored import unpack
from toolwitness.bank.export.run import Wishes, export
from toolwitness.errors import UsageError


def test_a_bank_is_replaced_only_by_one_of_its_own_bundles(tmp_path):
    bundle, out = unpack(tmp_path, "bundle"), tmp_path / "bank.jsonl"
    first, again = (export([bundle], Wishes(out=out)).banks for _ in range(2))
    assert first == again
    anothers = out.read_text().replace(first[0].items[0].row["evidence"], "sha256:00")
    out.write_text(anothers)
    with pytest.raises(UsageError, match="from other bundles"):
        export([bundle], Wishes(out=out))
    out.chmod(0o444)
    with pytest.raises(UsageError, match="read-only"):
        export([bundle], Wishes(out=out))
    assert out.read_text() == anothers and not list(tmp_path.glob(".*"))
