"""The command ends once it has its result, whatever its threads are still waiting for."""

import threading

import pytest


@pytest.fixture
def silent_server(new_server):
    """It never answers /silent. It answers /missing only once /silent has been asked for."""
    is_asked, is_over = threading.Event(), threading.Event()

    def silent(handler):
        is_asked.set()
        is_over.wait()

    def missing(handler):
        is_asked.wait(30)
        handler.reply("", 404)

    server = new_server()
    server.routes = {"/silent": silent, "/missing": missing}
    yield server
    is_over.set()


def test_a_failed_command_does_not_wait_for_a_silent_server(wiki, silent_server):
    wiki.write({"patient.toml": "[limits]\nsilence_seconds = 3600\n"})
    urls = [f"{silent_server.url}/missing", f"{silent_server.url}/silent"]
    with wiki.start("--config", "patient.toml", "-e", r"n=(\d+)", *urls) as process:
        try:
            assert process.wait(120) == 3
        finally:
            process.kill()
    assert "/silent" in silent_server.paths
