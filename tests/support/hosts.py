"""Each host as a function from pages to the HTML of one of them."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import markdown
import requests

from tests.support.forking import ForkServer
from tests.support.servers import free_port, is_listening, running, serving, wait_for

BIN = Path(sys.executable).parent
MKDOCS = ForkServer("mkdocs", "mkdocs.commands.build", "mkdocs.config.defaults", "mkdocs.contrib.search", "websed.*")
PASSWORD_FILE = "alice:{SHA}" + "qUqP5cyxm6YcTAhz05Hph5gvu9M=\n"  # the password is "test"


def in_markdown(wiki, page):
    return markdown.markdown(
        (wiki / f"{page}.md").read_text(), extensions=["websed", "tables", "fenced_code", "attr_list"]
    )


def in_mkdocs(wiki, page):
    (wiki / "../mkdocs.yml").write_text("site_name: Test\ndocs_dir: wiki\nmarkdown_extensions:\n  - websed\n")
    done = MKDOCS.run(["build", "-q"], cwd=wiki.path.parent)
    assert done.returncode == 0, done.stderr
    return (wiki / f"../site/{page}/index.html").read_text()


def in_render(wiki, page):
    return wiki.run("render", page, status=None).out


def in_serve(wiki, page):
    with serving(wiki.path) as url:
        return requests.get(f"{url}/{page}").text


class Trac:
    def __init__(self, folder):
        self.folder, self.url = folder, ""

    def admin(self, *arguments):
        subprocess.run([BIN / "trac-admin", self.folder / "env", *arguments], check=True, capture_output=True)

    @contextmanager
    def _environment(self):
        """Opens it in this process, since trac-admin takes a second to start."""
        from trac.env import Environment

        env = Environment(str(self.folder / "env"))
        yield env
        env.shutdown()

    def grant(self, user, action):
        from trac.perm import PermissionSystem

        with self._environment() as env:
            PermissionSystem(env).grant_permission(user, action)

    def write(self, pages):
        from trac.wiki.model import WikiPage

        with self._environment() as env:
            for name, text in pages.items():
                page = WikiPage(env, name)
                if page.text != text:
                    page.text = text
                    page.save("author", "")

    def session(self, user=None):
        session = requests.Session()
        if user:
            session.get(self.url + "/login", auth=(user, "test")).raise_for_status()
        return session

    def view(self, page, user=None):
        return self.session(user).get(f"{self.url}/wiki/{page}").text


@contextmanager
def running_trac(folder):
    trac, port = Trac(folder), free_port()
    (folder / "passwords").write_text(PASSWORD_FILE)
    (folder / "authz").write_text("[wiki:Secret]\nalice = WIKI_VIEW\n* =\n")
    (folder / "websed.toml").write_text(f'[network]\nallow = ["127.0.0.2"]\n[cache]\nfolder = "{folder}/cache"')
    (folder / "options").write_text(
        "[components]\nwiki_plugin.* = enabled\ntracopt.perm.authz_policy.* = enabled\n"
        f"[authz_policy]\nauthz_file = {folder}/authz\n[websed]\nconfig = {folder}/websed.toml\n"
        "[trac]\npermission_policies = AuthzPolicy, DefaultWikiPolicy, DefaultPermissionPolicy\n"
    )
    trac.admin("initenv", "Test", "sqlite:db/trac.db", f"--config={folder}/options")
    trac.grant("alice", "WEBSED_RUN")
    command = [
        BIN / "tracd",
        "-s",
        "-b",
        "127.0.0.1",
        "-p",
        port,
        f"--basic-auth=*,{folder}/passwords,Test",
        folder / "env",
    ]
    with running(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        wait_for(lambda: is_listening(port))
        trac.url = f"http://127.0.0.1:{port}"
        yield trac
