"""A real nginx on loopback, with TLS and a password, which keeps all its files in one folder."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from typing import NamedTuple

import trustme

from tests.support.servers import free_port, is_listening, running, wait_for

NGINX = shutil.which("nginx", path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"]))
LOGIN = ("lab", "hunter2")

CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    log_format short '$status $request_uri $sent_http_content_encoding';
    access_log access.log short;
    types {{ text/plain log; text/xml xml; application/zip zip; }}
    gzip on;
    gzip_min_length 1;
    gzip_types text/plain application/json;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate server.pem;
        ssl_certificate_key server.pem;
        auth_basic lab;
        auth_basic_user_file passwords;
        location = /ping {{ auth_basic off; access_log off; return 204; }}
        {locations}
    }}
}}
"""


class Nginx(NamedTuple):
    url: str
    folder: object

    @property
    def ca_file(self):
        return str(self.folder / "ca.pem")

    def requests(self):
        """Each as its status, path and coding, since this was last called."""
        import requests

        requests.get(self.url + "/ping", verify=self.ca_file)  # its one process has logged the others by then
        log = self.folder / "access.log"
        lines = log.read_text().splitlines()
        log.write_text("")
        return [tuple(line.split()) for line in lines]


@contextmanager
def running_nginx(folder, locations):
    assert NGINX, "CI must install nginx"
    folder.mkdir()
    port = free_port()
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    (folder / "passwords").write_text("{}:{{PLAIN}}{}\n".format(*LOGIN))
    (folder / "nginx.conf").write_text(CONFIG.format(port=port, locations=locations))
    with running([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "error.log"], stderr=subprocess.PIPE) as process:
        wait_for(lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None, process.stderr.read()
        yield Nginx(f"https://127.0.0.1:{port}", folder)
