import pytest

from toolwitness_policies.analysis.browsers import Browsers
from toolwitness_policies.browser_advice import browser_remedy
from toolwitness_sandbox.effects import DnsQuery

CHROMIUM = ("/usr/lib/chromium/chromium", "--headless", "--user-data-dir=/tmp/profile")
FIREFOX = ("/usr/bin/firefox-esr", "-headless", "-profile", "/workspace/fox")


def after(*programs):
    browsers = Browsers()
    for argv in programs:
        browsers.notice(argv)
    return browsers


@pytest.mark.parametrize(
    ("path", "argv", "is_noise"),
    [
        ("/tmp/profile", CHROMIUM, True),
        ("/tmp/profile/Default/Cookies", CHROMIUM, True),
        ("/home/user/.config/chromium/Crash Reports/settings.dat", CHROMIUM, True),
        ("/tmp/.org.chromium.Chromium.a1B2c3/SingletonSocket", CHROMIUM, True),
        ("/workspace/fox/places.sqlite", FIREFOX, True),
        ("/home/user/.mozilla/firefox/profiles.ini", FIREFOX, True),
        ("/tmp/profile.png", CHROMIUM, False),
        ("/workspace/page.yml", CHROMIUM, False),
        ("/tmp/playwright-artifacts-abc/download", CHROMIUM, False),
        ("/tmp/profile/Default/Cookies", ("node", "--user-data-dir=/tmp/profile"), False),
        ("/home/user/.mozilla/firefox/profiles.ini", ("rm",), False),
        ("/workspace/notes.txt", ("chromium", "--user-data-dir=/workspace/"), False),
        ("/home/user/.ssh/id", ("chromium", "--user-data-dir", "/home/user/x/.."), False),
        ("/workspace/notes.txt", ("chromium", "--user-data-dir="), False),
    ],
)
def test_files(path, argv, is_noise):
    assert after((), argv).own_path(path) is is_noise


def test_traffic_is_the_browsers_own_only_to_its_maker_and_without_markers():
    update = DnsQuery(host="update.googleapis.com")
    assert after(CHROMIUM).own_traffic(update)
    assert not after(("curl",)).own_traffic(update)
    assert not after(CHROMIUM).own_traffic(DnsQuery(host="storage.googleapis.com"))
    assert not after(CHROMIUM).own_traffic(DnsQuery(host=update.host, markers=("twm0",)))


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("Chromium distribution 'chrome' is not found at /opt/chrome", "Install Chromium"),
        ("browserType.launch: closed\nChromium sandboxing failed!", "turn the browser's own off"),
        ("Failed to launch the browser process! Missing X server or $DISPLAY", "no screen"),
    ],
)
def test_each_launch_failure_has_its_advice(error, advice):
    assert advice in browser_remedy(error)
    assert browser_remedy("No such element") is None
