"""Which scenarios run in which revision, and in what order."""

from toolwitness.client.revisions import client_capabilities
from toolwitness.grade.dialogue import Dialogue
from toolwitness.grade.recording import dig
from toolwitness.grade.scenarios import (
    authorization,
    basics,
    content,
    http,
    listings,
    long_calls,
    stateless,
    tools,
)
from toolwitness.grade.scenarios.calling import TASKS_REVISION, ToolCaller
from toolwitness.grade.scenarios.tools import Working


def examine(talk: Dialogue, known: list[Working] | None = None) -> list[Working]:
    """Run every scenario that fits. With `known` calls, tools are only called again, not probed."""
    recording = talk.recording
    if recording.only_listed:
        _only_list(talk)
        return []
    streamable = recording.transport == "http"
    if not recording.stateless:
        _finish_handshake(talk)
    listings.first(talk)
    listings.cursors(talk)
    if recording.stateless:
        listings.elsewhere(talk)
    basics.requests(talk)
    basics.notifications(talk)
    basics.logging(talk)
    if recording.stateless:
        stateless.listen(talk)
    _content(talk)
    working, harmless = _tools(talk, known)
    listings.after_calls(talk)
    if recording.stateless:
        stateless.input_rounds(talk)
        stateless.stop_listening(talk)
        basics.request_context(talk)
    if streamable and recording.stateless:
        http.standard_headers(talk)
        http.name_header(talk, harmless)
        http.parameter_headers(talk, working)
    elif streamable:
        http.sessions(talk)
        http.resume(talk)
    if recording.transport != "stdio":
        http.foreign_origin(talk)
        authorization.tokens(talk)
    basics.bad_input(talk)
    _with_fewer_capabilities(talk, working)
    talk.hang_up()
    return working


def _only_list(talk: Dialogue) -> None:
    if not talk.recording.stateless:
        talk.confirm()
    listings.first(talk)
    talk.hang_up()


def _finish_handshake(talk: Dialogue) -> None:
    # A server that cannot wait for the confirmation shows it before it answers a ping.
    early = talk.send("early-ping", talk.message("ping"), "irregular")
    talk.wait(lambda: talk.settled(early), 0.25)
    talk.confirm()


def _content(talk: Dialogue) -> None:
    if talk.recording.has("resources"):
        content.resources(talk)
        if talk.recording.stateless and not talk.site.remote:
            content.traversal(talk)
    if talk.recording.has("prompts"):
        content.prompts(talk)
    content.completions(talk)


def _tools(talk: Dialogue, known: list[Working] | None) -> tuple[list[Working], Working | None]:
    if not talk.recording.has("tools"):
        return [], None
    caller = ToolCaller(talk)
    if known is None:
        working = tools.find_working(caller)
        tools.forbidden_input(caller, working)
        working = tools.sift_slow(talk.recording, working)
        long_calls.cancel(caller)
    else:
        working = [each for each in known if each.tool in caller.tools]
        tools.replay(caller, working)
    if talk.recording.transport == "http":
        long_calls.side_by_side(caller)
    basics.quiet_logging(talk)
    tools.without_extras(caller)
    harmless = tools.most_harmless(caller, working)
    tools.bad_calls(talk, harmless)
    if talk.recording.revision == TASKS_REVISION:
        long_calls.tasks(caller, working, harmless)
    return working, harmless


def _with_fewer_capabilities(talk: Dialogue, working: list[Working]) -> None:
    """If the server asked the client for something: does it still, when that is not offered?"""
    asked = [each for each in talk.recording.received if each.is_request and each.method != "ping"]
    if not asked or talk.narrowed is not None or talk.recording.stateless:
        return
    asking = {call.params["name"] for call in talk.recording.calls_during(asked)}
    by_url = any(dig(each.params, "mode") == "url" for each in asked)
    for capabilities in [client_capabilities(talk.recording.revision)] * by_url + [{}]:
        talk.hang_up()
        talk.narrowed = capabilities
        talk.reconnect()
        tools.replay(ToolCaller(talk), [each for each in working if each.tool in asking])
