"""What is taken from the opening of a long page is what the whole page gives."""

import os
from random import Random

import pytest

import websed
from tests.conftest import spec
from websed.limits import Budget, Limits
from websed.text.edits import chunks_of
from websed.views import dom, opening, table
from websed.views.base import Notes, Selector, ViewInput

ROUNDS = int(os.environ.get("WEBSED_ROUNDS", "150")) * 10

TAGS = "p div h1 span li ul a b i nobr form table table tr td td th thead tbody caption button".split()  # noqa: SIM905
RARE_TAGS = "html body head frameset title script template select option svg math textarea object".split()  # noqa: SIM905
ATTRIBUTES = ["", "", "", " class=x", " id=y", " hidden", " style='display:NONE'", " rowspan=0", " colspan=2"]
WHOLE = [
    "<h1>{}</h1>", "<p class=x>{}</p>", "<title>{}</title>", "<!-- <p>{} -->", "{}", "&amp", " ", "\n", "none",
    "<table><tr><th>k<th>v<tr><td>{0}<td><b style='display:NONE'>b</b></table>",
    "<table class=x><tr><th>k<tr><td rowspan=2>{0}<tr><td>{0}</table>",
]  # fmt: skip
SELECTORS = [
    "title", "h1", "p", "p.x", "div p", "body > p", "b > p", "span h1", "a", "b", "td", "table", "table.x", "div",
    "h1, p", "div[id=y] table", "li", "body", "head", "form > p", "option", ".x", "#y p", "body.x p", "[hidden] h1",
    "p:last-child", "div:has(h1) p", "p:not(.x)", "h1 + p", "table:last-of-type", "h1:only-of-type", "* > p",
]  # fmt: skip


def random_page(random):
    parts = []
    for number in range(random.randrange(5, 40)):
        tag = random.choice(RARE_TAGS if random.random() < 0.12 else TAGS)
        start = f"<{tag}{random.choice(ATTRIBUTES)}>"
        parts.append(random.choice([start, f"</{tag}>", random.choice(WHOLE).format(number)]))
    return "".join(parts)


def selected_text(page, selector):
    for chunk in dom.selected_lines(chunks_of(page), selector, 1, Budget(Limits())):
        yield from chunk.text().splitlines()


def table_records(page, selector):
    select = selector and Selector(selector, 1)
    given = ViewInput(chunks_of(page), "page", None, Budget(Limits()), select, {}, False, Notes(), False, False)
    for batch in table.TableView("table", "", 1).records(given):
        yield batch.columns


def outcome(items):
    try:
        return list(items)
    except websed.WebSedError as error:
        return str(error)


@pytest.mark.parametrize(("module", "read"), [(dom, selected_text), (table, table_records)])
def test_the_opening_gives_what_the_whole_page_does(module, read, monkeypatch):
    random = Random(16)
    early = []

    def settled(nodes, tree):
        found = opening.settled(nodes, tree)
        early.append(bool(found))
        return found

    monkeypatch.setattr(module, "settled", settled)
    for _ in range(ROUNDS):
        page = random_page(random)
        selector = random.choice(SELECTORS if module is dom else SELECTORS + [None] * 15)
        monkeypatch.setattr(opening, "LONG_PAGE_BYTES", len(page) + 1)
        whole = outcome(read(page, selector))
        monkeypatch.setattr(opening, "LONG_PAGE_BYTES", 0)
        for size in random.sample(range(len(page)), 3):
            monkeypatch.setattr(opening, "OPENING_BYTES", size)
            assert outcome(read(page, selector)) == whole, (page, selector, size)
    assert sum(early) > ROUNDS / 10


START = "<title>Nightly</title><h1>Red</h1><table><tr><th>Failed<tr><td>3</table><table id=all><tr><th>Name"
ROWS = "<tr><td>a test with a name</td></tr>\n" * 60_000


@pytest.mark.parametrize(
    ("lines", "output"),
    [
        (["@select title", "v=>(.+)<"], "Nightly\n"),
        (["@select body > h1", "v=>(.+)<"], "Red\n"),
        (["@view table", "@let v = failed"], "3\n"),
        (["@select table", "@view table", "@first 1", "@let v = failed"], "3\n"),
        (["@select h1", "v=>(.+)<", "v.pick=last"], ""),
        (["@select h1:last-of-type", "v=>(.+)<"], ""),
        (["@select title", "v=>(.+)<", "@require </html>"], ""),
        (["@select table#all", "@view table", "@first 1", "@let v = name"], ""),
    ],
)
def test_a_cut_body_fails_only_a_block_that_needs_the_rest(wiki, server, lines, output):
    def cut_short(handler):
        handler.head(Content_Type="text/html", Content_Length=57_000_000)
        handler.wfile.write((START + ROWS).encode())
        handler.close_connection = True

    server.routes["*"] = cut_short
    for options in [], ["--explain"]:
        assert wiki.run(*spec(*lines), "-t", "%(v)s", *options, server.url, status=0 if output else 3).out == output


def test_the_end_of_a_table_can_rename_the_fields_of_its_first_row():
    block = websed.compile("@view table\n@first 1")
    start = "<table><thead><tr><th>Name<th>Result<tbody>" + "<tr><td>a<td>ok\n" * 20
    end = "<tr><td colspan=2>b<thead><tr><th>x<th>y"
    assert block.run_text(start).records == [{"name": "a", "result": "ok"}]
    assert block.run_text(start + end).records == [{"name_x": "a", "result_y": "ok"}]
