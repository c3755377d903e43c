"""Where to start: the wiki's files, and a first block for a log."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from websed.hosts.site.try_page.drafts import TESTS_OUTPUT, TESTS_SPEC, Draft
from websed.sources.wiki import Folder, in_natural_order

MOST_NAMES = 2000


def wiki_files(wiki: Folder) -> Iterator[str]:
    """The nearest to the top first. It looks at a bounded number of names, however links loop."""
    folders = deque([""])
    room = MOST_NAMES
    while folders and room > 0:
        folder = folders.popleft()
        if not os.access(os.path.join(wiki.root, folder), os.R_OK):
            continue
        # From the end, where the newest builds are.
        for name in in_natural_order(wiki.names(folder))[-MOST_NAMES // 10 :]:
            room -= 1
            path = os.path.join(folder, name)
            if wiki.is_folder(path):
                folders.append(path)
            elif path.isprintable():
                yield path


def starter(draft: Draft, has_tests: bool) -> Draft:
    if has_tests:
        return replace(draft, spec=TESTS_SPEC, output=TESTS_OUTPUT)
    return replace(draft, spec=(), output=())
