"""What a page is called in a site."""

import posixpath


def html_name(page: str) -> str:
    return posixpath.splitext(page)[0] + ".html"
