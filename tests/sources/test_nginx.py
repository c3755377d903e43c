"""WebSed on both sides of a real nginx: reading the logs that it lists, and serving a wiki behind it."""

import os
import re
from urllib.parse import urljoin

import pytest
import requests

from tests.conftest import PROJECT, block, spec
from tests.support.archives import zipped
from tests.support.manual import fences
from tests.support.nginx import LOGIN, NGINX, running_nginx
from tests.support.servers import serving

pytestmark = pytest.mark.skipif(not NGINX and not os.environ.get("CI"), reason="needs nginx")

GREEN = "1..2\nok 1 boot\nok 2 login\n"
RED = "1..2\nok 1 boot\nnot ok 2 login\n"
VERDICTS = "%(run)s %(verdict)s"


@pytest.fixture(params=["html", "json"])
def nginx(request, wiki, tmp_path):
    wiki.write({f"logs/{run}/{board}.log": GREEN for run in (8, 9, 10) for board in ("x86", "imx8 evk")})
    wiki.write({"logs/10/x86.log": RED})
    wiki.write({f"zips/{run}.zip": zipped({"out/x86.log": log}) for run, log in ((9, GREEN), (10, RED))})
    (wiki / "logs/latest").symlink_to("10")
    listings = f"root {wiki.path}; autoindex on; autoindex_format {request.param};"
    with running_nginx(tmp_path / "nginx", listings) as started:
        wiki.write({"ca.toml": f'[network]\nca_file = "{started.ca_file}"'})
        yield started


def read(wiki, nginx, name, *lines, template=VERDICTS, login=LOGIN, status=0):
    url = "{}:{}@".format(*login) + f"{nginx.url}/{name}"
    done = wiki.run("--config", "ca.toml", *spec("@view tests", *lines), "-t", template, url, status=status)
    assert login[1] not in done.out + done.err
    return done.err if status else done.out


def test_logs_are_found_through_listings(wiki, nginx):
    history = read(
        wiki, nginx, "logs/{run}/{board}.log", "@history", "@where change", template="%(platform)s %(since)s"
    )
    assert history == "x86 10\n"
    assert {(status, coding) for status, _, coding in nginx.requests()} == {("200", "gzip")}
    assert "401" in read(wiki, nginx, "logs/{run}/{board}.log", "@runs", login=("lab", "mistaken"), status=3)


def test_older_runs_are_not_fetched_and_unchanged_logs_not_twice(wiki, nginx):
    def newest():
        return read(wiki, nginx, "logs/{run}/{board}.log", "@newest 2", "@cache 0", "@runs")

    assert newest() == "9 passed\n10 failed\n"
    assert {path.split("/")[2] for _, path, _ in nginx.requests()} == {"", "9", "10"}
    assert newest() == "9 passed\n10 failed\n"
    assert [status for status, path, _ in nginx.requests() if path.endswith(".log")] == ["304"] * 4

    (wiki / "logs/11").mkdir()
    assert newest() == "10 failed\n11 broken\n"


@pytest.mark.parametrize("name", ["zips/{run}.zip", "zips/{run}.zip/**/{board}.log", r"logs/{run:9|10}/"])
def test_zips_and_whole_folders(wiki, nginx, name):
    assert read(wiki, nginx, name, "@runs") == "9 passed\n10 failed\n"


@pytest.fixture
def served(wiki):
    home = "[Nights](nights/index.md) [log](a.log)\n\n" + block("a.log", r"n=ran (\d+)", output="got %(n)s")
    wiki.write({"index.md": home, "a.log": "ran 5\n", "nights/index.md": "[home](../index.md)"})
    with serving(wiki.path, "--name", "wiki.example.org") as url:
        yield url


def visitor(nginx):
    session = requests.Session()
    session.trust_env = False
    session.auth = LOGIN
    session.verify = nginx.ca_file
    return session


@pytest.mark.parametrize("place", ["/", "/wiki/"])
def test_a_wiki_behind_the_documented_proxy(served, tmp_path, place):
    [documented] = [text for kind, _, text in fences(PROJECT / "docs/hosts/serve.md") if kind == "nginx"]
    location = re.search(r"(?s)location .*?}", documented)[0]
    location = location.replace("http://127.0.0.1:8000", served).replace("/wiki/", place)
    with running_nginx(tmp_path / "nginx", location) as nginx, visitor(nginx) as session:
        top = nginx.url + place
        assert session.get(top, auth=("lab", "mistaken")).status_code == 401
        assert "got 5" in session.get(top, headers={"Host": "wiki.example.org"}).text
        assert session.get(top + "try").status_code == 404
        assert session.get(top + "nights").url == top + "nights/"
        for page in (top, top + "nights/", top + "no/such/page"):
            for link in re.findall(r'href="([^"]*)"', session.get(page).text):
                reply = session.get(urljoin(page, link))
                assert (reply.status_code, reply.url.startswith(top)) == (200, True), link


def test_a_proxy_with_no_settings_does_not_share_the_try_page(served, tmp_path):
    assert requests.get(served + "/try").status_code == 200
    with (
        running_nginx(tmp_path / "nginx", f"location / {{ proxy_pass {served}; }}") as nginx,
        visitor(nginx) as session,
    ):
        assert "got 5" in session.get(nginx.url).text
        assert session.get(nginx.url + "/try").status_code == 404
