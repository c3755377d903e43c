"""`websed serve`: serves a folder of Markdown pages as a live wiki."""

from __future__ import annotations

import logging
import socket
from ipaddress import ip_address

from waitress.server import create_server

from websed.cli.console import report
from websed.cli.options import at_least, new_parser, settings_of, wiki_at
from websed.errors import WrongBlock
from websed.hosts.site.app import LiveWiki
from websed.hosts.site.views import MOST_WAITING
from websed.processes import fit_address_limit

EXAMPLES = """
  websed serve wiki
  websed serve wiki --host 0.0.0.0 --port 8080 --config /etc/websed.toml"""
THREADS = MOST_WAITING + 16
LARGEST_REQUEST = 10_000_000


def main(arguments: list[str]) -> int:
    """Serves the folder until the command is stopped."""
    parser = new_parser("websed serve", "Serves a folder of Markdown pages as a live wiki.", EXAMPLES)
    add = parser.add_argument
    add("folder", metavar="FOLDER")
    add("--host", default="127.0.0.1", help="the address to listen on; only a loopback one has the try page")
    add("--port", type=at_least(0), default=8000, metavar="N", help="default: 8000; 0 takes a free one")
    add("--name", action="append", default=[], metavar="HOST", help="a host name that a proxy in front passes on")
    options = parser.parse_args(arguments)
    wiki, settings = wiki_at(options.folder), settings_of(options, trusted=False)
    try:
        family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
        listener = socket.create_server((options.host, options.port), family=family)
    except (OSError, OverflowError) as error:
        cause = f"cannot listen on {options.host} port {options.port}: {getattr(error, 'strerror', error)}"
        raise WrongBlock(cause, "choose another with --port or --host") from None
    address, port = listener.getsockname()[:2]
    app = LiveWiki(wiki, settings, address if ip_address(address).is_loopback else None, options.name)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    fit_address_limit()
    server = create_server(
        app,
        sockets=[listener],
        threads=THREADS,
        ident="WebSed",
        max_request_body_size=LARGEST_REQUEST,
        clear_untrusted_proxy_headers=False,  # they are not believed, but they do close the try page
    )
    report(f"serving {options.folder} at http://{f'[{address}]' if ':' in address else address}:{port}/")
    server.run()
    return 0
