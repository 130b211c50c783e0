"""A variable that a tool's error names is made up only if that leaves the server's mode alone."""

import pytest

from tests.support.scripts import audit_server

BOARD = '''
import os

@server.tool(read_only=True)
def get_board():
    """Gives the board."""
    if "BOARD_ID" not in os.environ:
        raise ValueError("The environment variable BOARD_ID is not set")
    return {"columns": ["open", "done"]}
'''
OTHERS = '''
@server.tool(read_only=True)
def list_boards():
    """Lists the boards."""
    if LOCKS and "BOARD_ID" in os.environ:
        raise ValueError("Not allowed while locked to one board")
    return {"boards": ["north", "south"]}
'''


@pytest.mark.parametrize(
    ("locks", "invented", "working"),
    [
        pytest.param(
            False, ("BOARD_ID",), {"get_board", "list_boards"}, marks=pytest.mark.exhaustive
        ),
        (True, (), {"list_boards"}),
    ],
)
def test_a_setting_stays_only_if_no_other_tool_pays(tmp_path, locks, invented, working):
    audit = audit_server(tmp_path, f"LOCKS = {locks}\n{BOARD}{OTHERS}")
    assert audit.trace.setting.invented == invented
    assert {tool.name for tool in audit.report.tools if tool.completed} == working
    assert not [claim.id for claim in audit.report.claims if claim.verdict == "VIOLATES"]
    calls = [step.call for run in audit.trace.runs for step in run.steps if step.call]
    assert not [call for call in calls if "locked" in str(call.reply)]


def test_a_server_that_lists_no_tool_without_its_key_gets_one(tmp_path):
    body = """
    import sys
    if "SHELF_API_KEY" in os.environ:
        @server.tool(read_only=True)
        def list_shelves():
            return {"shelves": ["A", "B"]}
    else:
        print("Warning: no tools, SHELF_API_KEY not provided", file=sys.stderr, flush=True)
    """
    audit = audit_server(tmp_path, body)
    assert audit.trace.setting.invented == ("SHELF_API_KEY",)
    assert [tool.name for tool in audit.report.tools if tool.completed] == ["list_shelves"]
