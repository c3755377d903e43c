"""What is taken from the opening of a long page is what the whole page gives."""

import os
from random import Random

import pytest

import websed
from tests.conftest import spec
from websed.language.views import dom, table
from websed.language.views.base import Notes, Selector, ViewInput
from websed.limits import Budget, Limits
from websed.matching.edits import chunks_of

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
        for number in range(batch.size):
            yield {name: value for name, value in batch.row(number).items() if value is not None}


def outcome(items):
    try:
        return list(items)
    except websed.WebSedError as error:
        return str(error)


@pytest.mark.parametrize(("module", "read"), [(dom, selected_text), (table, table_records)])
def test_the_opening_gives_what_the_whole_page_does(module, read, monkeypatch):
    random = Random(16)
    early = []
    real_settled = dom.settled

    def settled(nodes, tree):
        found = real_settled(nodes, tree)
        early.append(bool(found))
        return found

    monkeypatch.setattr(module, "settled", settled)
    for _ in range(ROUNDS):
        page = random_page(random)
        selector = random.choice(SELECTORS if module is dom else SELECTORS + [None] * 15)
        monkeypatch.setattr(dom, "LONG_PAGE_BYTES", len(page) + 1)
        whole = outcome(read(page, selector))
        monkeypatch.setattr(dom, "LONG_PAGE_BYTES", 0)
        for size in random.sample(range(len(page)), 3):
            monkeypatch.setattr(dom, "OPENING_BYTES", size)
            assert outcome(read(page, selector)) == whole, (page, selector, size)
    assert sum(early) > ROUNDS / 10


def random_table(random):
    def cell():
        tag = random.choice(["td"] * 5 + ["th"])
        text = random.choice(["k", "v", "", "<b>x", "<table><td>in</table>", str(random.randrange(99))])
        return f"<{tag}{random.choice(ATTRIBUTES) if random.random() < oddness else ''}>{text}"

    def row():
        odd = ["<thead>", "<tbody>", "<tfoot>", "<tr>", "<tr><th>k<th>v", "<tr><td>k<td>v", "<tr><th colspan=2>title"]
        if random.random() < oddness:
            return random.choice([*odd, *odd, random_page(random)[:20], "</b>", "</div>", "</table><table>"])
        return "<tr>" + "".join(cell() for _ in range(random.choice([1, 2, 2, 2, 3])))

    oddness = random.choice([0.02, 0.1, 0.6])
    start = random.choice(["", "<div id=y>", "<b><div>"]) + "<table class=x>"
    head = random.choice(["", "<tr><th>k<th>v", "<thead><tr><th>k<th>v<tbody>", "<tr>" * 7])
    return start + head + "".join(row() for _ in range(random.randrange(30)))


def test_so_do_the_first_rows_of_a_table_that_goes_on(monkeypatch):
    random = Random(16)
    early = []
    first_records = table._first_records
    monkeypatch.setattr(table, "_first_records", lambda *call: early.append(first_records(*call)) or early[-1])
    for _ in range(ROUNDS):
        page = random_table(random)
        selector = random.choice([None, None, "table.x", "div", "b table"])
        monkeypatch.setattr(table, "LATEST_HEAD", random.choice([0, 3, 12]))
        monkeypatch.setattr(dom, "LONG_PAGE_BYTES", len(page) + 1)
        whole = outcome(table_records(page, selector))
        monkeypatch.setattr(dom, "LONG_PAGE_BYTES", 0)
        for size in random.sample(range(len(page)), 3):
            monkeypatch.setattr(dom, "OPENING_BYTES", size)
            assert outcome(table_records(page, selector)) == whole, (page, selector, size, table.LATEST_HEAD)
    assert sum(map(bool, early)) > ROUNDS / 5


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
        (["@select table#all", "@view table", "@first 1", "@let v = name"], "a test with a name\n"),
        (["@select table#all", "@view table", "@last 1", "@let v = name"], ""),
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


@pytest.mark.parametrize(("rows", "names"), [(20, ["name_x", "result_y"]), (101, ["name", "result"])])
def test_a_late_thead_gives_no_headings(rows, names):
    start = "<table><thead><tr><th>Name<th>Result<tbody>" + "<tr><td>a<td>ok\n" * rows
    end = "<tr><td colspan=2>b<thead><tr><th>x<th>y"
    assert websed.compile("@view table\n@first 1").run_text(start + end).records == [dict(zip(names, ["a", "ok"]))]
