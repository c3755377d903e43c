"""Reads the pages of the manual."""

import re


def fences(page):
    """The language, the file name and the text of each fence."""
    return re.findall(r"(?ms)^```(\w+) ?(\S*)\n(.*?)^```$", page.read_text("utf-8"))


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))
