"""A small document of each kind that the views read, and short ways to run a block on one."""

import websed

FEEDS = [
    """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"
    xmlns:dc="http://purl.org/dc/elements/1.1/"><channel rdf:about="x"/><item rdf:about="i"><dc:creator>ci</dc:creator>
    <link>http://e.example/1</link><dc:date>2026-01-02T04:04:05+01:00</dc:date><title>é &amp; b</title>
    <description>a &lt;b&gt;c&lt;/b&gt;</description></item></rdf:RDF>""",
    """<?xml version="1.0" encoding="ISO-8859-1"?><rss version="2.0"><channel><item><guid isPermaLink="false">i</guid>
    <pubDate>Fri, 02 Jan 2026 03:04:05 GMT</pubDate><description><![CDATA[a <b>c</b>]]></description><author>ci</author>
    <title>é &amp; b</title><link>http://e.example/1</link></item></channel></rss>""",
    """<feed xmlns="http://www.w3.org/2005/Atom"><author><name>ci</name></author><entry><updated>2026-01-02T03:04:05Z</updated>
    <content type="html">a &lt;b&gt;c&lt;/b&gt;</content><id>i</id>
    <link href="http://e.example/1"/><title>é &amp; b</title></entry></feed>""",
]
# Each document, and what a message calls its kind.
KINDS = {
    "feed": (FEEDS[2], "feed"), "junit": ('<testsuite><testcase name="a"/></testsuite>', "JUnit"),
    "json": ('{"a": 1, "b": 2}', "JSON"),
    "table": ("<html><body><table><tr><td>a, b</table>", "HTML"), "csv": ("a,b\n1,2\n", "CSV"),
    "log": ("Killed\n", "plain text"), "none": ("", "empty"),
}  # fmt: skip


def records(text, document):
    return websed.compile(text).run_text(document).records


def rows(text, document):
    return [list(record.values()) for record in records(text, document)]
