"""`--notify`: sends a short message to an Apprise URL, and tells when the output of plain `websed` has changed.

The URL is a secret, so nothing here repeats it, or any words of Apprise's, which may quote it. What a report has to
tell is in report/news.py.
"""

from __future__ import annotations

import hashlib
import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import quote

from websed.errors import WrongBlock
from websed.files import replace_file
from websed.masking import without_credentials
from websed.records.wording import cut
from websed.settings import Settings, user_folder

if TYPE_CHECKING:
    from apprise import Apprise

_SECONDS_TO_SEND = 30
_HASH_ROUNDS = 200_000  # a mail password may be short, and a history may be published
_LONGEST_TITLE = 150
_HELD_BYTES = 200_000  # of an output, which is more than a service takes
_LINK = r"https?://[^\s/@]+(?:/\S*)?"
# Within @everyone and <@U1>; Slack's <!here>, Teams' <at> and Google Chat's <users/all>; and a link's [text](target).
_INSIDE_MARKUP = r"(?i)(?<=@)(?=\S)|(?<=<)(?=[!#]|at\b|users/)|(?<=\])(?=\()"
_ZERO_WIDTH_SPACE = "\u200b"


class Notice(NamedTuple):
    """A message, in plain text."""

    title: str
    text: str
    tone: Literal["info", "success", "failure"]
    links: Sequence[str] = ()  # which are kept if the text must be cut


class Recipient:
    """The place that one URL names."""

    def __init__(self, url: str, number: int, apprise: Apprise, link: str | None) -> None:
        self._url = url
        self._apprise = apprise
        self._service = next(iter(apprise))
        self._link = link
        self.name = f"--notify {number} ({self._service.service_name})"

    @cached_property
    def digest(self) -> bytes:
        """Stands for the URL wherever something is stored."""
        return hashlib.pbkdf2_hmac("sha256", os.fsencode(self._url), b"websed --notify", _HASH_ROUNDS)

    def send(self, notice: Notice) -> bool:
        """Returns whether the service took it."""
        title = cut(" ".join(_inert(without_credentials(notice.title)).split()), _LONGEST_TITLE)
        links = [_inert(link) for link in (*notice.links, self._link) if link]
        room = self._service.body_maxlen - sum(len(each) + 2 for each in (title, *links))
        text = cut(_inert(without_credentials(notice.text)).strip(), max(room, _LONGEST_TITLE))
        body, format = "\n\n".join(filter(None, [text, "\n".join(links)])), "text"
        if self._service.notify_format == "markdown":
            body, format = _markdown(text, links), "markdown"
        return bool(self._apprise.notify(body, title, notice.tone, format, timeout=_SECONDS_TO_SEND))

    @property
    def warning(self) -> str:
        """What to say if sending has failed."""
        return f"{self.name} could not be sent to, and the next run tries again; to see why, run apprise -v -b test URL"


def recipients_of(urls: Sequence[str], link: str | None, sources: Sequence[str]) -> list[Recipient]:
    """Checks the values of --notify and --link, and sends nothing. Raises WrongBlock for a wrong one."""
    if not urls:
        raise WrongBlock("--link is for a notification", "add --notify URL")
    if link and not re.fullmatch(_LINK, link):
        raise WrongBlock("--link must be an http or https URL, with no login", "give the address that readers open")
    try:
        from apprise import Apprise
    except ImportError:
        raise WrongBlock("--notify needs Apprise", "in WebSed's clone, run pip install '.[notify]'") from None
    logging.getLogger("apprise").propagate = False

    one_each = "give each URL a --notify of its own"
    # As a source, it would be named in a message, and stored as a run's missing log.
    if any(re.match(r"(?!https?:)\w+://", source) and Apprise().add(source) for source in sources):
        raise WrongBlock("a source is a URL for notifications", one_each)
    recipients = {}
    for number, url in enumerate(map(str.strip, urls), 1):
        apprise = Apprise()
        if not url:
            raise WrongBlock(f"--notify {number} is empty", "check the variable that holds it, or leave the option out")
        if not apprise.add(url):
            mend = "write it as in mailtos://user:password@example.org or slack://A/B/C, and see apprise --details"
            raise WrongBlock(f"Apprise cannot use the URL of --notify {number}", mend)
        if len(apprise) > 1:
            raise WrongBlock(f"--notify {number} has several URLs", one_each)
        recipients[url] = Recipient(url, number, apprise, link)
    return list(recipients.values())


class OutputWatch:
    """Sends an output to those who were last sent another. The cache remembers a hash of what each was sent."""

    def __init__(self, recipients: Sequence[Recipient], call: object, settings: Settings) -> None:
        """`call` tells this output from the others that go to the same URL."""
        self._recipients = recipients
        self._call = ascii(call).encode()
        self._folder = Path(settings.cache_folder or user_folder("XDG_CACHE_HOME", "~/.cache"), "notified")
        self._hash = hashlib.sha256()
        self._start = bytearray()

    def reading(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        """Passes the output on."""
        for piece in pieces:
            self._hash.update(piece)
            self._start += piece[: _HELD_BYTES - len(self._start)]
            yield piece

    def tell(self, subject: str, encoding: str = "utf-8") -> Iterator[str]:
        """Sends the output that was read, and yields any warnings."""
        text, digest = self._start.decode(encoding, "replace").strip(), self._hash.digest()
        notice = Notice(f"Changed: {subject}", text or "The output is now empty.", "info")
        for recipient in self._recipients:
            file = self._folder / hashlib.sha256(recipient.digest + self._call).hexdigest()
            try:
                os.makedirs(self._folder.parent, 0o700, exist_ok=True)
                self._folder.mkdir(0o700, exist_ok=True)
                file.touch(0o600)  # before sending, since what cannot be remembered would be sent on every run
                last = file.read_bytes()
                if last == digest or not (last or text):
                    continue
                if recipient.send(notice):
                    replace_file(str(file), [digest])
                else:
                    yield recipient.warning
            except OSError as error:
                yield f"{recipient.name} needs the cache to remember what it sent: {error.strerror}; set cache.folder"


def _inert(text: str) -> str:
    """The text as it looks, with nothing that a chat would take for a mention, and no control character."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", "", text)
    text = re.sub(_LINK, lambda link: link[0].replace("@", "%40"), text.encode(errors="replace").decode())
    return re.sub(_INSIDE_MARKUP, _ZERO_WIDTH_SPACE, text)


def _markdown(text: str, links: Sequence[str]) -> str:
    """For a service that takes only Markdown, like Teams. Apprise's own would join the lines and escape the links."""
    from apprise.conversion import text_to_markdown

    paragraphs = [text_to_markdown(line.strip()) for line in text.splitlines() if line.strip()]
    paragraphs += [f"[{text_to_markdown(link)}]({quote(link, safe='%/:?#&=+,;')})" for link in links]
    return "\n\n".join(paragraphs)
