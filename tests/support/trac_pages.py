"""A block as Trac has it, and the text that a Trac page shows."""

from selectolax.lexbor import LexborHTMLParser


def block(source, output="got %(n)s", opener="{{{#!WebSed"):
    return f"{opener}\n{source}\nn=ran (\\d+)\n---\n{output}\n}}}}}}\n"


def shown(html):
    tree = LexborHTMLParser(html)
    return " ".join((tree.css_first("#wikipage") or tree.body).text().split())
