"""A run of the try page that another has replaced."""

import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.fetching import HOST, counting
from tests.support.servers import wait_for
from websed.hosts.site.try_routes import try_block
from websed.sources.http.connection import PER_HOST
from websed.sources.wiki import Folder


def test_it_frees_its_host_and_another_tabs_run_goes_on(wiki, server):
    may_answer = threading.Event()
    server.routes["*"] = lambda handler: may_answer.wait(60) and handler.reply("ran 1")

    def start(path, tab):
        run = pool.submit(try_block, counting(server.url + path), "", Folder(str(wiki.path)), HOST, tab)
        wait_for(lambda: path in server.paths)
        return run

    with ThreadPoolExecutor(2 * PER_HOST) as pool:
        try:
            other = start("/other", "other")
            *replaced, last = [start(f"/{number}", "ours") for number in range(PER_HOST + 1)]
            assert not any("ran out of time" in run.result()["output"] for run in replaced)
        finally:
            may_answer.set()
    assert [run.result()["output"].strip() for run in (other, last)] == ["<p>1</p>"] * 2
