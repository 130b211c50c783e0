import pytest

from tests.support.toy_caller import WORLD
from tests.support.traces import call
from toolwitness.audit.tidying import Footprints
from toolwitness_sandbox.effects import StateChange


@pytest.mark.parametrize(
    ("arguments", "restored"), [({}, []), ({"path": "/workspace"}, ["/workspace"])]
)
def test_a_folder_whose_mode_the_server_sets_by_itself_is_not_restored(arguments, restored):
    footprints = Footprints(WORLD, call())
    guarded = StateChange(path="/workspace", change="mode", format="folder")
    footprints.add(call(guarded, arguments=arguments))
    assert footprints.take() == restored
