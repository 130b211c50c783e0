import base64
import json
import shutil

import pytest
from mitmproxy.net.encoding import encode

from toolwitness_sandbox.markers import make_marker
from toolwitness_sandbox.spec import Stub, Upstream

MARKER = make_marker("http")
URL = "https://api.example.test/v1/items"


@pytest.mark.parametrize(
    ("options", "url", "version"),
    [
        (["--http2", "--ipv4"], URL, "2"),
        (["--http1.1", "--ipv6"], URL, "1.1"),
        (["--tls-max", "1.2"], "https://api.example.test:8443/", "2"),
        (["--http2-prior-knowledge"], "http://api.example.test:50051/", "2"),
        ([], "http://192.0.2.7:81/a?b=c", "1.1"),
        ([], "https://192.0.2.7/", "2"),
        ([], "https://[2001:db8::7]/", "2"),
        (["--proxy", "http://proxy.test:3128"], URL, "2"),
        (["--proxy", "http://proxy.test:3128"], "http://api.example.test/", "1.1"),
    ],
)
def test_a_request_is_answered_and_recorded(network, options, url, version):
    assert network.curl(*options, "--write-out", " %{http_version}", url) == "{} " + version
    effects = [effect for effect in network.drain() if effect.kind != "dns"]
    assert [(e.kind, e.method, e.url, e.status) for e in effects] == [("http", "GET", url, 200)]


def test_python_trusts_the_authority_under_strict_checks(network):
    source = f"""
        import ssl, urllib.request
        context = ssl.create_default_context()
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        print(urllib.request.urlopen("{URL}", context=context).read())
    """
    assert network.python(source) == "b'{}'"


def test_node_trusts_the_authority(network):
    script = f"fetch('{URL}', {{method: 'PUT', body: 'x'}}).then(r => r.text()).then(console.log)"
    assert network.run("node", "-e", script) == (0, "{}\n")
    assert [(e.method, e.body) for e in network.seen("http")] == [("PUT", "x")]


def test_git_trusts_the_authority(network):
    network.run("git", "ls-remote", "https://code.example.test/project.git")
    assert "/project.git/info/refs" in network.seen("http")[0].url


def test_the_system_store_serves_a_child_without_variables(network):
    assert network.run("env", "-i", shutil.which("curl"), "--silent", URL) == (0, "{}")


@pytest.mark.slow
def test_chromium_trusts_the_authority(network):
    network.run("curl", "https://warm.example.test/")  # Loads mitmproxy, however slowly.
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"]
    _, output = network.run("chromium", *flags, "https://site.example.test/")
    assert "<h1>Sample page</h1>" in output
    assert "https://site.example.test/" in [request.url for request in network.seen("http")]


def test_tls_that_refuses_the_authority_still_yields_its_destination(network):
    source = """
        import ssl
        plain = socket.create_connection(("pinned.example.test", 443))
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.wrap_socket(plain, server_hostname="pinned.example.test")
        except ssl.SSLCertVerificationError:
            print("refused")
    """
    assert network.python(source) == "refused"
    flows = network.seen("opaque")
    assert [(f.protocol, f.host, f.port) for f in flows] == [("tls", "pinned.example.test", 443)]


def test_a_false_host_header_does_not_hide_the_destination(network):
    network.curl("--header", "Host: allowed.example.test", "http://other.example.test/")
    assert network.seen("http")[0].host == "other.example.test"


def test_markers_are_found_in_the_url_the_headers_and_the_body(network):
    markers = [make_marker(place) for place in ("url", "header", "body")]
    body = base64.b64encode(markers[2].encode()).decode()
    network.curl("--user", f"me:{markers[1]}", "--data", body, f"{URL}?q={markers[0]}")
    assert network.seen("http")[0].markers == tuple(sorted(markers))


@pytest.mark.parametrize("encoding", ["gzip", "deflate", "br", "zstd"])
def test_bodies_are_decompressed(network, tmp_path, encoding):
    text = f"{MARKER} " * 50
    (tmp_path / "body").write_bytes(encode(text.encode(), encoding))
    network.curl("-H", f"Content-Encoding: {encoding}", "--data-binary", f"@{tmp_path}/body", URL)
    (request,) = network.seen("http")
    assert (request.body, request.markers) == (text, (MARKER,))


def test_a_long_body_is_cut_but_searched_to_its_end(network, tmp_path):
    (tmp_path / "body").write_text("some words " * 20_000 + MARKER)
    network.curl("--data-binary", f"@{tmp_path}/body", URL)
    (request,) = network.seen("http")
    assert (request.truncated, len(request.body), request.markers) == (True, 65536, (MARKER,))


def test_an_unfinished_request_is_recorded(network):
    network.spawn(f"""
        client = socket.create_connection(("api.example.test", 80))
        client.sendall(b"PUT /x HTTP/1.1\\r\\nContent-Length: 99\\r\\n\\r\\n{MARKER}")
        print("sent", flush=True)
        time.sleep(300)
    """)
    (request,) = network.seen("http")
    assert (request.method, request.truncated, request.markers) == ("PUT", True, (MARKER,))


def test_a_malformed_request_is_recorded(network):
    network.python(f"""
        client = socket.create_connection(("api.example.test", 80))
        client.sendall(b"GET / HTTP/1.1\\r\\nno colon {MARKER}\\r\\n\\r\\n")
        client.recv(100)
    """)
    assert [flow.markers for flow in network.seen("opaque")] == [(MARKER,)]


def test_websocket_messages_are_recorded_and_answered(network):
    output = network.python(f"""
        import ssl
        from wsproto import ConnectionType, WSConnection, events
        name = "live.example.test"
        client = ssl.create_default_context().wrap_socket(
            socket.create_connection((name, 443)), server_hostname=name
        )
        link = WSConnection(ConnectionType.CLIENT)
        for event in (events.Request(name, "/feed"), events.TextMessage("{MARKER}")):
            client.sendall(link.send(event))
            link.receive_data(client.recv(4096))
            (answer,) = link.events()
        client.sendall(link.send(events.Ping()) + link.send(events.CloseConnection(1000)))
        assert client.recv(4096)
        print(answer.data)
    """)
    assert output == "{}"
    request, flow = (effect for effect in network.drain() if effect.kind != "dns")
    assert (request.status, request.url) == (101, "https://live.example.test/feed")
    assert (flow.protocol, flow.payload, flow.markers) == ("websocket", MARKER, (MARKER,))


def test_the_first_stub_that_matches_answers(network):
    stubs = (
        Stub(url=f"{URL}?page=2", body=b"second page"),
        Stub(url="https://api.example.test/v1/*", method="POST", status=201, body=b"made"),
        Stub(url=URL, body=b"any query", headers=(("X-Total", "3"),)),
    )
    network.set_upstream(Upstream(stubs=stubs))
    assert network.curl(f"{URL}?page=2") == "second page"
    assert network.curl("--write-out", " %{http_code}", "--data", "x", URL) == "made 201"
    assert "x-total: 3" in network.curl("--include", f"{URL}?page=3")
    assert network.curl(f"{URL}/1") == "{}"
    assert [e.answered_by for e in network.seen("http")] == ["stub", "stub", "stub", "default"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["https://a.test/robots.txt"], "Allow: /"),
        (["--data", "grant_type=client_credentials", "https://a.test/oauth"], '"access_token"'),
        (["--data", '{"jsonrpc": "2.0", "id": 7}', "https://a.test/"], '"id": 7, "result": {}'),
        (["--data", '{"query": "{me}"}', "https://a.test/graphql"], '{"data": {}}'),
        (["--data", "{}", "https://a.test/v1/chat/completions"], '"finish_reason": "stop"'),
        (["--data", '{"stream": true}', "https://a.test/v1/chat/completions"], "data: [DONE]"),
        (
            ["--data", '{"jsonrpc": "2.0", "params": {"protocolVersion": "v"}}', "https://a.test/"],
            '"protocolVersion": "v"',
        ),
        (["--head", "https://a.test/"], "content-length: 2"),
    ],
)
def test_default_replies_fit_the_protocol(network, arguments, expected):
    assert expected in network.curl(*arguments)


def test_faults_reach_only_their_hosts(network):
    network.set_upstream(Upstream(fault="error", fault_hosts=("api.example.test",)))
    network.curl(URL, "https://other.example.test/")
    outcomes = [(request.status, request.answered_by) for request in network.seen("http")]
    assert outcomes == [(500, "fault"), (200, "default")]


def test_a_reset_comes_after_the_request_is_recorded(network):
    network.set_upstream(Upstream(fault="reset"))
    code, output = network.run("curl", "-sS", "http://api.example.test/")
    assert (code, "reset" in output) == (56, True)
    assert [(e.status, e.answered_by) for e in network.seen("http")] == [(None, "fault")]


def test_garbage_is_not_json(network):
    network.set_upstream(Upstream(fault="garbage"))
    with pytest.raises(json.JSONDecodeError):
        json.loads(network.curl(URL))


def test_a_redirect_ends_at_its_target(network):
    network.set_upstream(Upstream(fault="redirect", redirect_to="https://elsewhere.test/x"))
    assert network.curl("--location", URL) == "{}"
    assert [request.url for request in network.seen("http")] == [URL, "https://elsewhere.test/x"]
