"""What an untrusted author cannot reach, and the operator's settings."""

import socket

import pytest

import websed
from tests.conftest import block
from tests.support.fetching import COUNT, counting, guarded
from tests.support.servers import redirect
from websed.sources.http import policy


def in_host(page, **settings):
    return websed.process_page(page, settings=websed.Settings(**settings)).text


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1",
     "255.255.255.255",
     "192.0.0.8", "::", "::1", "fe80::1%eth0", "fc00::1", "ff0e::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1",
     "2002:a00:1::", "2001::1"],
)  # fmt: skip
def test_addresses_that_are_not_public(address):
    assert not policy.is_public(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "::ffff:93.184.216.34", "2606:2800:220:1::1"])
def test_public_addresses(address):
    assert policy.is_public(address)


@pytest.mark.parametrize(
    ("rule", "allowed"),
    [("ci.lan", True), ("CI.lan:80", True), ("*.lan", True), ("10.0.0.0/8", True), ("10.0.0.5", True),
     ("http://ci.lan/", True),
     ("ci.lan:81", False), ("i.lan", False), ("10.0.0.6", False), ("::1", False)],
)  # fmt: skip
def test_the_forms_of_allow(rule, allowed):
    assert policy.may_connect("ci.lan", 80, "10.0.0.5", websed.Settings(allow=(rule,))) == allowed


@pytest.mark.parametrize(
    ("url", "under"),
    [("https://ci.lan/api", True), ("https://ci.lan:443/api/x?y", True), ("https://ci.lan/api2", False),
     ("http://ci.lan/api/x", False),
     ("https://ci.lan.evil.example/api/x", False), ("https://ci.lan/api/%2e%2e/x", False),
     ("https://ci.lan/api/..%2fx", False), ("https://ci.lan/api/..;/x", False)],
)  # fmt: skip
def test_a_prefix_ends_at_a_slash(url, under):
    assert policy.is_under(url, "https://ci.lan/api/") == under


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]"])
def test_loopback_is_refused_however_it_is_spelt(server, host):
    assert "private address" in in_host(counting(f"http://{host}:{server.server_port}/log"))
    assert server.seen == []


def test_every_redirect_is_judged(new_server):
    allowed, other = new_server(), new_server()
    allowed.routes["/log"] = redirect(other.url + "/log")
    assert "private address" in in_host(counting(allowed.url + "/log"), allow=(allowed.host,))
    assert "network.only" in in_host(counting(allowed.url + "/log"), allow=("127.0.0.1",), only=(allowed.host,))
    assert other.seen == []


def test_the_address_that_was_judged_is_the_one_connected_to(server, monkeypatch):
    """A name answers first with an allowed loopback address on which nothing listens, and then with the server's."""
    answers, resolve = iter(["127.0.0.2"]), socket.getaddrinfo
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *a, **k: resolve(next(answers, "127.0.0.1") if host == "ci.test" else host, *a, **k),
    )
    assert "refused the connection" in in_host(counting(f"http://ci.test:{server.server_port}/"), allow=("127.0.0.2",))
    assert server.seen == []


def test_post_needs_permission(server):
    server.routes["*"] = "ran 5\n"
    settings = {"allow": (server.host,), "post": (server.url + "/api/",)}
    assert in_host(counting(server.url + "/api/x", "@post a"), **settings) == "5\n"
    assert "network.post" in in_host(counting(server.url + "/admin", "@post a"), **settings)
    assert server.paths == ["/api/x"]


def test_netrc_is_for_the_command_alone_and_never_overrides(wiki, server, own_home):
    (own_home / ".netrc").write_text("machine 127.0.0.1 login me password pw\n")
    server.routes = {"/log": guarded("me:pw"), "/other": guarded("you:too")}
    assert wiki.run(*COUNT, server.url + "/log").out == wiki.run(*COUNT, f"you:too@{server.url}/other").out == "n=5\n"
    assert "401" in in_host(counting(server.url + "/log"), allow=(server.host,))


@pytest.mark.parametrize(
    "source",
    [
        "link",
        "away/secret",
        "away/*",
        "**/secret",
        "../secret",
        "{outside}/secret",
        "file://{outside}/secret",
        "dot",
        ".hidden/*",
        "-",
    ],
)
def test_no_file_outside_the_wiki(wiki, source):
    wiki.write({"../secret": "ran 5\n", ".hidden/log": "ran 5\n"})
    (wiki / "link").symlink_to("../secret"), (wiki / "away").symlink_to(".."), (wiki / "dot").symlink_to(".hidden/log")
    assert websed.process_page(counting(source.format(outside=wiki.path.parent))).status == 3


def test_use_cannot_carry_a_header_to_another_server(wiki, new_server):
    ours, theirs = new_server(), new_server()
    ours.routes["*"] = theirs.routes["*"] = "ran 5\n"
    wiki.write({"Ci.md": counting(ours.url + "/log", "@header X-Key: k")})
    assert in_host(block(ours.url + "/b", "@use Ci") + block(theirs.url, "@use Ci"), allow=("127.0.0.1",)) == "5\n5\n"
    assert (ours.seen[0].headers["X-Key"], theirs.seen[0].headers["X-Key"]) == ("k", None)


def test_the_operators_secrets_go_only_under_their_prefix(wiki, server, monkeypatch):
    server.routes = {"/api/log": guarded("me:pw"), "/api/out": redirect("/public"), "/public": "ran 6\n"}
    wiki.write(
        {
            "c.toml": f'[[credentials]]\nprefix = "{server.url}/api/"\n'
            'user_env = "U"\npassword_env = "P"\nheader_envs = { X-Key = "K" }'
        }
    )
    assert "variable K is not set" in wiki.run(*COUNT, "--config", "c.toml", server.url + "/api/log", status=3).err
    for name, value in {"U": "me", "P": "pw", "K": "key", "WEBSED_CONFIG": "c.toml"}.items():
        monkeypatch.setenv(name, value)
    assert wiki.run(*COUNT, "-t", "%(n)s", server.url + "/api/log", server.url + "/api/out").out == "5\n6\n"
    assert {each.path: each.headers["X-Key"] for each in server.seen} == {
        "/api/log": "key",
        "/api/out": "key",
        "/public": None,
    }


def test_settings_come_from_the_users_folder_and_never_from_the_wiki(wiki, own_home):
    wiki.write(
        {"../logs/n/b-1.log": "ran 1\n", "../logs/n/b-2.log": "ran 2\n", "websed.toml": '[folders]\nci = "../logs"'}
    )
    assert "websed.toml" in wiki.run(*COUNT, "ci:n/*.log", status=3).err
    (own_home / "config/websed").mkdir(parents=True)
    (own_home / "config/websed/websed.toml").write_text(f'[folders]\nci = "{wiki.path.parent}/logs"')
    assert wiki.run(*COUNT, "ci:n/*.log").out == "_path=ci:n/b-1.log n=1\n_path=ci:n/b-2.log n=2\n"
    assert websed.process_page(counting("ci:../wiki/websed.toml")).status == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [("[limits]\nrecord = 5", "did you mean 'records'"), ("alow = 1", "unknown key"),
     ('[network]\nallow = "a"', "must be a list"),
     ("[limits]\nrecords = -1", "0 or more"), ("[network", "line 1"),
     ('[[credentials]]\nprefix = "ci"', "start of a URL"),
     ('[[credentials]]\nprefix = "http://ci"\npassword = "x"', "password_env")],
)  # fmt: skip
def test_wrong_settings(wiki, text, words):
    wiki.write({"c.toml": text + "\n"})
    assert words in wiki.run(*COUNT, "--config", "c.toml", status=2).err
