"""What is particular to Trac: its permissions, and its own form of a block."""

import threading

from tests.support.trac_pages import block, shown


def preview(trac, text, user=None, **fields):
    session = trac.session(user)
    session.get(trac.url + "/wiki")
    fields |= {"text": text, "__FORM_TOKEN": session.cookies["trac_form_token"]}
    return shown(session.post(trac.url + "/wiki_render", data=fields).text)


def test_pages_are_read_with_the_readers_permissions(trac):
    trac.write(
        {
            "Secret": "ran 77",
            "SecretOpen": "ran 1",
            "Via": block("Secret"),
            "Reader": block("!Secret") + block("Via").replace("ran (", "got (") + block("Secre*"),
        }
    )
    assert "77" not in shown(trac.view("Reader"))
    assert shown(trac.view("Reader", "alice")).startswith("got 77 got 77 got 77 got 1")


def test_a_preview_or_a_ticket_needs_the_permission(trac):
    trac.write({"Count": "ran 5", "Saved": block("!Count")})
    assert shown(trac.view("Saved")).startswith("got 5")
    assert "WEBSED_RUN" in preview(trac, block("!Count"), realm="wiki", id="Saved")
    alice = trac.session("alice")
    alice.get(trac.url + "/newticket")
    fields = {
        "field_summary": "x",
        "field_description": block("!Count"),
        "submit": "1",
        "__FORM_TOKEN": alice.cookies["trac_form_token"],
    }
    ticket = alice.post(trac.url + "/newticket", data=fields).url
    assert "got 5" in preview(trac, block("!Count"), "alice")
    assert "<p>\ngot 5" in alice.get(ticket).text
    assert "WEBSED_RUN" in trac.session().get(ticket).text


def test_the_forms_of_a_block_in_a_saved_page(trac):
    on_opener = block("", opener="{{{#!websed:name !Three").replace("\n\n", "\n")
    trac.write(
        {
            "Three": "ran 3",
            "Forms": f"{on_opener}{{{{{{#!div\n{block('!Three')}}}}}}}\n{{{{{{\n{block('Nothing')}}}}}}}\n",
            "Self": block("Self"),
        }
    )
    assert shown(trac.view("Forms")).startswith("got 3 got 3 {{{#!WebSed Nothing")
    assert "reading itself" in trac.view("Self")


def test_the_blocks_of_a_page_fetch_side_by_side_under_the_operators_settings(trac, new_server):
    allowed, other, both = new_server(host="127.0.0.2"), new_server(), threading.Barrier(2, timeout=20)
    allowed.routes["*"] = lambda handler: (both.wait(), handler.reply(f"ran {handler.path[1:]}"))
    trac.write({"Client": block(allowed.url + "/1") + block(allowed.url + "/2") + block(other.url)})
    text = shown(trac.view("Client"))
    assert (text.startswith("got 1 got 2"), "private address" in text, other.seen) == (True, True, [])


def test_path_fields_match_pages_that_the_reader_may_view(trac):
    runs = block(r"Night/{run:\d+}/{board}", "got %(run)s %(board)s %(n)s")
    timed = block("Night/9/{board}", "fresh=%(age(_time) < 86400)s")
    pages = {"Night/9": "ran 0", "Night/9/arm": "ran 1", "Night/10/x86": "ran 2", "Night/Notes/x86": "ran 3"}
    trac.write(pages | {"Secret": "ran 77", "Nights": runs + timed, "Prying": block("Se{a}{b}t")})
    assert shown(trac.view("Nights")).lower().startswith("got 9 arm 1 got 10 x86 2 fresh=true")
    assert "may" in shown(trac.view("Prying"))
    assert "Secret" not in shown(trac.view("Prying"))
    assert "'Secret' splits in two ways" in shown(trac.view("Prying", "alice"))
