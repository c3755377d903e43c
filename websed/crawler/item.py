"""What the crawler gives for each page or file."""

from __future__ import annotations

from typing import Any

UNKNOWN_TYPE = "application/octet-stream"
# Parts of the media types of PDF and office files.
_OFFICE = ("/pdf", "/rtf", "/msword", "/vnd.ms-excel", "/vnd.ms-powerpoint", "officedocument", "opendocument")


class Item(dict[str, Any]):
    """The keys that `websed crawl` prints. `data` holds the item's bytes, and `file_path` is where it is saved."""

    data = b""
    file_path = ""

    @classmethod
    def with_data(cls, data: bytes, file_path: str, **keys: Any) -> Item:
        item = cls(keys)
        item.data = data
        item.file_path = file_path
        return item


def is_html(media_type: str) -> bool:
    return media_type in ("text/html", "application/xhtml+xml")


def has_links(media_type: str) -> bool:
    return is_html(media_type) or media_type == "text/css"


def is_text(media_type: str) -> bool:
    if media_type.startswith("text/"):
        return True
    if media_type.startswith("image/"):  # even SVG, which is XML
        return False
    return media_type.endswith(("json", "/xml", "+xml", "javascript"))


def item_type(media_type: str) -> str:
    if media_type.startswith("image/"):
        return "Image"
    if media_type.startswith("text/") or is_html(media_type):
        return "Document"
    if any(part in media_type for part in _OFFICE):
        return "Document"
    return "File"
