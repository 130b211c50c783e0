import pytest

from tests.support import cells
from tests.support.broken_sensors import SENSORS, broken
from tests.support.cells import Puppet, of_kind, puppet_template
from toolwitness_sandbox.effects import SensorFault


@pytest.mark.slow
@pytest.mark.parametrize("sensor", SENSORS)
def test_a_broken_sensor_is_named_in_every_window(sensor):
    # The state diff asks the watcher where to look.
    expected = {"watcher", "state"} if sensor == "watcher" else {sensor}
    with broken(sensor), cells.sandbox_as(cells.USERS[0]) as sandbox:
        template = puppet_template(sandbox)
        for _ in range(2):
            with Puppet(template) as puppet:
                assert puppet.run("r = open('a.txt', 'w').write('a')") == 1
                for window in (puppet.start_up, puppet.observe(), puppet.observe()):
                    assert {fault.sensor for fault in of_kind(window, SensorFault)} == expected
