import pytest

from toolwitness_policies.hosts import check_host, host_matches


@pytest.mark.parametrize(
    ("written", "clean"),
    [
        ("API.Example.COM.", "api.example.com"),
        (" HTTPS://me@api.example.com/v1?x ", "api.example.com"),
        ("http://localhost:8080/", "localhost:8080"),
        (".example.org", "*.example.org"),
        ("example.org:*", "example.org"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("[2001:DB8:0::1]:443", "[2001:db8::1]:443"),
        ("2001:db8::1", "2001:db8::1"),
        ("10.1.2.3/8", "10.0.0.0/8"),
    ],
)
def test_spellings(written, clean):
    assert check_host(written) == check_host(clean) == clean


@pytest.mark.parametrize("text", ["", "a b", "a.test:http", "a.test:70000", "https://", "a..b"])
def test_what_is_no_host_is_refused(text):
    with pytest.raises(ValueError, match="is not a host"):
        check_host(text)


@pytest.mark.parametrize(
    ("pattern", "host", "port", "matches"),
    [
        ("api.example.com", "API.example.com.", 443, True),
        ("api.example.com", "api.example.com.evil.test", 443, False),
        ("api.example.com", "xapi.example.com", 443, False),
        ("*.example.org:443", "a.b.example.org", 443, True),
        ("*.example.org:443", "a.example.org", None, True),
        ("*.example.org:443", "a.example.org", 80, False),
        ("*.example.org", "example.org", 443, False),
        ("*.example.org", "badexample.org", 443, False),
        ("localhost:5432", "::1", 5432, True),
        ("localhost", "192.0.2.1", 80, False),
        ("192.0.2.0/24", "::ffff:192.0.2.9", 80, True),
        ("192.0.2.0/24", "a.test", 80, False),
        ("*", "\udcff.test", 80, True),
    ],
)
def test_matching(pattern, host, port, matches):
    assert host_matches([pattern], host, port) is matches
