"""Which files of a folder or an archive may hold results, by their names and those that links give."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from websed.sources.allure import is_attachment

if TYPE_CHECKING:
    from websed.sources.walk import Tree

_MEDIA = "png jpg jpeg gif webp bmp ico svg tif tiff avif mp4 webm mov avi mkv mp3 wav ogg pdf woff woff2 ttf otf eot"
_BUILT = "jar war ear aar apk class whl egg pyc pyo o a so dll dylib exe pdb rlib rmeta wasm deb rpm"
_PAGES = "html htm xhtml css js mjs cjs map md markdown rst xsl xslt xsd dtd"
_CODE = "py pyi java kt scala groovy c h cc cpp cxx hpp cs fs go rs rb php pl pm ts tsx jsx swift dart sh bat ps1"
_SUREFIRES_OWN = "dump dumpstream"
_SIDE_ENDINGS = frozenset(f"{_MEDIA} {_BUILT} {_PAGES} {_CODE} {_SUREFIRES_OWN}".split())

_SIDE_FOLDERS = ("node_modules", "__pycache__", "__MACOSX")
_SUREFIRE_FOLDERS = ("surefire-reports", "failsafe-reports")

# A link that leads to one of these, or has such a name, is not one to results.
_NO_RESULTS = r"""(?x)
    \A/ (?: dev(?!/shm) | proc | sys | etc | s?bin | lib\w* | usr/(?:local/)?(?:s?bin|lib\w*|include|share) ) (?:/|\Z)
  | \A (?:\.\./?)+ \Z
  | (?:\A|/) (?: s?bin/[^/]* | lock | Singleton\w+ ) \Z
  | \. (?: sock | pid | lock | conf | cfg | ini | toml | pem | crt | key | so(?:\.\d+)+ ) \Z
"""
_SHORTCUT = r"(?i)latest|current|\blast\b"


def is_worth_searching(path: str, sibling_paths: Collection[str]) -> bool:
    """Paths start at the folder that is searched. `sibling_paths` has at least those beside `path`: give a set."""
    *folders, name = path.split("/")
    if name.startswith(".") or not all(map(is_worth_entering, folders)) or is_attachment(path):
        return False
    ending = posixpath.splitext(name)[1][1:].lower()
    if ending == "txt":
        return not _is_surefires_text(path, sibling_paths)
    return ending not in _SIDE_ENDINGS and name != "trace.zip"


def is_worth_entering(folder_name: str) -> bool:
    return not folder_name.startswith(".") and folder_name not in _SIDE_FOLDERS


def is_stray_link(tree: Tree[Any], link: str) -> bool:
    """Whether the symbolic link cannot be followed, and nothing is lost by that. Any other may be a failing log."""
    if tree.is_reached(link):
        return False
    target = tree.link_target(link)
    folder, name = posixpath.split(link)
    target_name = posixpath.basename(target.rstrip("/"))
    if re.search(_NO_RESULTS, target) or re.search(_NO_RESULTS, name) or "node_modules" in link.split("/"):
        return True
    if not is_worth_searching(name, ()) or not is_worth_searching(target_name.lstrip("."), ()):
        return True
    # Such a shortcut is often an absolute link to its neighbour, which still stands there once both are moved.
    neighbour = posixpath.join(folder, target_name)
    return bool(re.search(_SHORTCUT, name)) and target_name not in ("", ".", "..") and tree.is_reached(neighbour)


def _is_surefires_text(path: str, sibling_paths: Collection[str]) -> bool:
    folder, name = posixpath.split(path)
    if posixpath.basename(folder) in _SUREFIRE_FOLDERS:
        return True
    suite = name.removesuffix(".txt").removesuffix("-output")
    return posixpath.join(folder, f"TEST-{suite}.xml") in sibling_paths
