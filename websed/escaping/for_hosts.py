"""For a host, which renders the author's text to HTML: Python-Markdown, MkDocs, Trac or WebSed's own site.

Escaping beforehand would need every host's grammar, so a host never sees a value. It renders tokens, and the values
are put into its HTML afterwards, by the rules of `--escape html`.
"""

from __future__ import annotations

from collections.abc import Callable

from websed.escaping.base import MARKDOWN_TABLE
from websed.escaping.for_html import HtmlEscaper
from websed.escaping.host_links import NO_LINKS, HostLinks, with_drawn_links, with_targets_changed
from websed.escaping.html_places import restore_values
from websed.escaping.long_tables import expanded, shortened
from websed.escaping.marking import WikiTextEscaper
from websed.escaping.marks import LINE, TABLE, interleave, split_marked
from websed.escaping.page_assets import needs_assets, with_styled_tables
from websed.escaping.tokens import STEM, HiddenText, hide_values, numbered_tokens, with_tokens_whole
from websed.records.values import Drawing

# A word joiner is not seen, and no tag starts with one.
_HARMLESS_WHEN_DECODED = {"&lt;": "&lt;\N{WORD JOINER}", "&quot;": "&rdquo;", "&#x27;": "&rsquo;"}


class HostText(HiddenText):
    """Its text lacks most rows of each long table."""

    def __init__(self, whole: HiddenText) -> None:
        text, self.long_tables = shortened(whole.text)
        super().__init__(text, whole.values_by_token)


class HostEscaper(HtmlEscaper, WikiTextEscaper):
    table = MARKDOWN_TABLE
    # No line of the host's markup can end at one, since the host does not see it.
    keeps_returns = True

    def hide(self, marked: str, share_tokens: bool = True) -> HostText:
        """The text to give the host. Pass the host's HTML to `restored`.

        With shared tokens the host can tell that two values are equal, as it must to pair a footnote with its
        reference. Without, a page is the same text whatever its values, so its HTML can be reused.
        """
        return HostText(self._with_tokens(marked, share_tokens))

    def _with_tokens(self, marked: str, share_tokens: bool) -> HiddenText:
        if LINE in marked or TABLE in marked:
            marked = "".join(self.with_lines_apart([marked]))
        literals, values = split_marked(marked)
        if not share_tokens:
            return hide_values(literals, self._read(values))

        # Compared while still marked, since two drawings can have the same text and differ in their pictures.
        distinct = list(dict.fromkeys(values))
        tokens = numbered_tokens(len(distinct))
        token_of = dict(zip(distinct, tokens))
        text = interleave(literals, [token_of[value] for value in values])
        return HiddenText(text, dict(zip(tokens, self._read(distinct))))

    def restored(self, html: str, hidden: HostText, links: HostLinks = NO_LINKS) -> str:
        """The host's HTML with its values. If it `needs_assets`, the host must add the style and the script."""
        html = expanded(with_tokens_whole(html), hidden.long_tables)
        html = with_styled_tables(html, self._has_styled_drawings, holding=STEM)
        html = with_targets_changed(html, hidden, links.target)
        html = restore_values(html, with_drawn_links(hidden, links.file))
        return html + self._shared_html() if needs_assets(html) else html

    def rendered(
        self, marked: str, to_html: Callable[[str], str], share_tokens: bool = True, links: HostLinks = NO_LINKS
    ) -> str:
        """All three steps, for a host that renders in one call."""
        hidden = self.hide(marked, share_tokens)
        return self.restored(to_html(hidden.text), hidden, links)

    def _html_of(self, drawing: Drawing) -> str:
        return drawing.html  # its links to files wait for `restored`


def restored_title(html: str, hidden: HiddenText) -> str:
    """For a heading that a theme repeats in the page's title, its menus and its attributes.

    Some themes decode its entities and write the result as it is, so it has to be harmless even then.
    """
    html = with_tokens_whole(html)
    if STEM not in html:
        return html
    html = restore_values(html, with_drawn_links(hidden, NO_LINKS.file))
    for entity, harmless in _HARMLESS_WHEN_DECODED.items():
        html = html.replace(entity, harmless)
    return html
