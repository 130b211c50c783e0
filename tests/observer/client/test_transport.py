from types import SimpleNamespace

from toolwitness.client.transport import StdioTransport


def test_calls_at_once_leave_in_one_write():
    written = []
    transport = StdioTransport(SimpleNamespace(write=written.append))
    with transport.in_one_write():
        transport.send({"id": 1}, {})
        transport.send({"id": 2}, {})
    transport.send({"id": 3}, {})
    assert [data.count(b"\n") for data in written] == [2, 1]
