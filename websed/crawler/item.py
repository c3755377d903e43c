"""What the crawler gives for each page or file."""

from __future__ import annotations

from typing import Any

_OFFICE = ("/pdf", "/rtf", "/msword", "/vnd.ms-excel", "/vnd.ms-powerpoint", "officedocument", "opendocument")


class Item(dict[str, Any]):
    """The keys that `websed crawl` prints. `data` holds the item's bytes."""

    data = b""


def is_html(media_type: str) -> bool:
    return media_type in ("text/html", "application/xhtml+xml")


def is_text(media_type: str) -> bool:
    is_code = media_type.endswith(("json", "/xml", "+xml", "javascript")) and not media_type.startswith("image/")
    return media_type.startswith("text/") or is_code


def item_type(media_type: str) -> str:
    if media_type.startswith("image/"):
        return "Image"
    is_document = media_type.startswith("text/") or is_html(media_type) or any(each in media_type for each in _OFFICE)
    return "Document" if is_document else "File"
