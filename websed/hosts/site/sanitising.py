"""Keeps of an author's HTML what cannot run, ask or redirect.

Values are still tokens here, so WebSed's own drawings and messages are not touched.
"""

from __future__ import annotations

import re
from functools import cache

import nh3

from websed.limits import Budget, Limits
from websed.output.escaping.marks import STEM, TOKEN
from websed.settings import Settings
from websed.sources.markdown import markdown_as_html, rendered_once, to_html

_MORE_TAGS = {"tfoot", "section", "address", "big", "font", "meter", "progress"}
_MORE_ATTRIBUTES = {
    "*": {"id", "class", "style", "title", "lang", "dir", "align", "role", "aria-label", "aria-hidden"},
    "a": {"name"},
    "col": {"width"},
    "details": {"open"},
    "font": {"color", "size"},
    "li": {"value"},
    "meter": {"value", "min", "max", "low", "high", "optimum"},
    "ol": {"type", "reversed"},
    "progress": {"value", "max"},
    "table": {"border", "cellpadding", "cellspacing", "width"},
    "td": {"valign", "width", "bgcolor"},
    "th": {"valign", "width", "bgcolor"},
    "time": {"datetime"},
}
# None of these can lay one thing over another, such as a link over the page or "passed" over a message.
_STYLE_PROPERTIES = """
    color background background-color opacity
    font font-family font-size font-style font-weight font-variant font-variant-numeric
    text-align text-decoration text-transform vertical-align line-height letter-spacing
    white-space word-break overflow-wrap list-style list-style-type
    display float clear overflow overflow-x overflow-y width min-width max-width height min-height max-height
    flex flex-wrap flex-direction gap align-items justify-content grid-template-columns
    margin margin-top margin-right margin-bottom margin-left
    padding padding-top padding-right padding-bottom padding-left
    border border-top border-right border-bottom border-left
    border-color border-style border-width border-radius border-collapse
"""
_LOADS_SOMETHING = r"(?i)url\s*\(|image(?:-set)?\s*\(|expression\s*\(|\\"

# By <%(link)s> the author means a link, which the sanitiser would drop as an unknown element.
_NAME_WITH_VALUE = rf"/?[a-zA-Z0-9-]{{0,40}}?{TOKEN.pattern}"
_BARE_VALUE = rf"""({_NAME_WITH_VALUE}[^\s<>"'&]{{0,2000}}?)"""
_OPENS = f"{STEM}-opens-"
_CLOSES = f"-{STEM}-closes"
# The filter of styles would put a space between a token and its unit.
_PERCENT = f"-{STEM}-percent"


def authors_html(text: str, settings: Settings, budget: Budget, extensions: tuple[str, ...] = ()) -> str:
    """The HTML of an author's Markdown, sanitised unless the operator allows raw HTML."""
    if settings.raw_html:
        return to_html(text, budget, *extensions)
    return rendered_once(_sanitised_markdown, text, (extensions, settings.limits), budget)


def _sanitised_markdown(text: str, extensions: tuple[str, ...], limits: Limits) -> str:
    return sanitised(markdown_as_html(text, extensions), limits)


def sanitised(html: str, limits: Limits) -> str:
    """The HTML with only the elements, attributes and styles that are allowed. Its tokens stay whole."""
    # A byte that was not UTF-8 is held as a surrogate, which nh3 refuses.
    html = html.encode(errors="replace").decode()
    if html.count("<") > limits.markup_depth:
        _refuse_deep_nesting(html, limits)
    html = re.sub(f"{TOKEN.pattern}%", rf"\1{_PERCENT}", html)
    html = re.sub(f"<{_BARE_VALUE}>", rf"{_OPENS}\1{_CLOSES}", html)
    html = re.sub(f"<(?={_NAME_WITH_VALUE})", "&lt;", html)
    clean = _cleaner().clean(html).replace(_PERCENT, "%")
    return re.sub(f"{_OPENS}{_BARE_VALUE}{_CLOSES}", r"<\1>", clean)


def _refuse_deep_nesting(html: str, limits: Limits) -> None:
    """Raises if the HTML is nested past the limit.

    The sanitiser's time grows with the square of the depth, as that of the views' parser does.
    """
    from websed.matching.markup import html_tree

    html_tree(html, Budget(limits, shares_process=True))


@cache
def _cleaner() -> nh3.Cleaner:
    attributes = {tag: set(names) for tag, names in nh3.ALLOWED_ATTRIBUTES.items()}
    for tag, names in _MORE_ATTRIBUTES.items():
        attributes.setdefault(tag, set()).update(names)
    return nh3.Cleaner(
        tags=nh3.ALLOWED_TAGS | _MORE_TAGS,
        clean_content_tags={"script", "style", "title"},
        attributes=attributes,
        attribute_filter=_kept_value,
        url_schemes=nh3.ALLOWED_URL_SCHEMES | {"data"},
        filter_style_properties=set(_STYLE_PROPERTIES.split()),
        link_rel=None,
    )


def _kept_value(tag: str, attribute: str, value: str) -> str | None:
    """An attribute's value, or None to drop the attribute."""
    if attribute == "style" and re.search(_LOADS_SOMETHING, value):
        return None
    if attribute in ("href", "src", "cite"):
        # Browsers pass over spaces and control characters in a scheme.
        target = re.sub(r"[\x00-\x20]", "", value).lower()
        is_image = tag == "img" and target.startswith("data:image/")
        if target.startswith("data:") and not is_image:
            return None
    return value
