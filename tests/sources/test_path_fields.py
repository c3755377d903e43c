"""What a name with path fields, an archive or a searched folder stands for."""

import os
import random
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.conftest import block, spec
from tests.support.archives import zipped
from tests.support.servers import html, redirect
from websed import Settings, SourceError, WrongBlock, load_settings
from websed.engine.session import Session
from websed.errors import LimitExceeded
from websed.limits import Budget, Limits
from websed.sources import expand
from websed.sources.base import Missing, Scope
from websed.sources.folders import is_worth_searching
from websed.sources.http.request import Fetching, Header
from websed.sources.names import parse_source, split_fields
from websed.sources.walk import segments_of
from websed.sources.wiki import Folder

TRUSTED = Settings(trusted=True)


def sources(name, is_argument=False, settings=TRUSTED, fetching=Fetching(), **options):  # noqa: B008
    session = Session(settings, Folder())
    scope = Scope(settings, session.wiki, fetching, session, session.budget, **options)
    return expand(parse_source(name, 1, is_argument), scope)


def opened(source):
    session = Session(TRUSTED, Folder())
    return source.open(session, session.budget)


def values(found):
    return ["/".join(source.fields.values()) + "!" * isinstance(source, Missing) for source in found]


def links(*targets):
    return html("".join(f'<a href="{target}">a link</a>' for target in targets))


@pytest.fixture(params=["wiki", "argument", "web"])
def find(request, wiki):
    """The same folder, reached in each way."""
    if request.param != "web":
        yield partial(sources, is_argument=request.param == "argument")
        return
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=wiki.path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield lambda name, **options: sources(f"http://127.0.0.1:{server.server_port}/{name}", **options)
        server.shutdown()


# Names


@pytest.mark.parametrize(
    ("name", "fields", "is_pattern"),
    [
        ("n/{run}/{board}.log", ("run", "board"), True),
        (r"{run:\d{4}-\d{2}}/{b:a\}?}", ("run", "b"), True),
        ("{a,b}{0}{}{open.log", (), False),
        ("results/", (), True),
        ("a.TAR.gz", (), True),
        ("a.zip/b.xml", (), True),
        ("http://h/{run:a?}/x?tree={name}", ("run",), True),
        ("http://h/{_x}/*/#{a}", (), False),
        ("http://h/a.zip?x=1", (), True),
    ],
)
def test_the_fields_of_a_name(name, fields, is_pattern):
    assert (parse_source(name).fields, parse_source(name).is_pattern()) == (fields, is_pattern)


@pytest.mark.parametrize(
    ("name", "message"),
    [("{a}/{a}", "twice"), ("{_a}", "starts with _"), ("{a:}", "empty"), ("http://{a}/", "host"), ("{a:(}", "bad pat")],
)
def test_a_wrong_field(wiki, name, message):
    with pytest.raises(WrongBlock, match=f"line 1: .*{message}"):
        sources(name)


def test_a_name_with_a_pattern_is_a_source_line(wiki):
    wiki.write({"imx8-evk-12.log": "boot 3\n"})
    assert wiki.run(stdin=block(r"{board}-{run:\d+}.log", r"n=boot (\d)", output="%(n)s")).out == "3\n"


def test_the_matcher_agrees_with_trying_every_split():
    tokens = {
        "a": "a",
        "-": "-",
        "?": ".",
        "[a1]": "[a1]",
        "*": ".*",
        "{F}": ".+",
        r"{F:\d+}": r"\d+",
        "{F:a|a-}": "a|a-",
    }

    def every_split(chosen, name):
        if not chosen:
            return set() if name else {()}
        ends = [end for end in range(len(name) + 1) if re.fullmatch(tokens[chosen[0]], name[:end])]
        return {
            (name[:end],) * ("F" in chosen[0]) + rest for end in ends for rest in every_split(chosen[1:], name[end:])
        }

    rolls = random.Random(13)
    for _ in range(400):
        chosen = rolls.choices(list(tokens), k=rolls.randint(1, 4))
        text = "".join(token.replace("F", f"f{index}") for index, token in enumerate(chosen))
        [part] = segments_of(split_fields(text), Budget(Limits()))
        for _ in range(15):
            name = "".join(rolls.choices("a1-", k=rolls.randint(1, 6)))
            expected = every_split(chosen, name)
            found = {tuple(value for _, value in way) for way in part.splits(name)}
            assert found <= expected and len(found) == min(len(expected), 2), (text, name)


def test_a_pattern_that_runs_away_is_stopped(wiki):
    wiki.write({"a" * 200 + "!": ""})
    with pytest.raises(LimitExceeded, match="runs away"):
        sources(r"{run:(a|aa)+\1b?}", settings=Settings(limits=Limits(pattern_seconds=0.05)))


# Any tree


def test_fields_come_in_natural_order(wiki, find):
    wiki.write(dict.fromkeys(["n/10/x86.log", "n/9/é #%.log", "n/9/.log", "n/9/a.txt", "n/.old/a.log", "n/8"], "hi"))
    found = find("n/{run}/{board}.log")
    assert values(found) == ["9/é #%", "10/x86"]
    assert b"".join(opened(found[0]).pieces) == b"hi"


def test_a_path_that_splits_in_two_ways(wiki, find):
    wiki.write({"imx8-evk-12.log": "", "a/b/c.txt": ""})
    with pytest.raises(SourceError, match="board=imx8 run=evk-12, or board=imx8-evk run=12"):
        find("{board}-{run}.log")
    with pytest.raises(SourceError, match=r"x=a, or x=b|x=b, or x=a"):
        find("**/{x}/**/*.txt")


def test_only_the_runs_that_are_kept_are_looked_into(wiki, find):
    wiki.write({"a/1.zip": "damaged", "a/2.zip": zipped({"x/t.xml": "2"}), "b/2.zip": zipped({"t.xml": "2"})})
    asked = []
    found = find("{os}/{run}.zip/**/*.xml", keep_runs=lambda names: asked.append(sorted(names)) or ["2"])
    assert (asked, values(found)) == ([["1", "2"]], ["a/2", "b/2"])
    assert found[0].path.endswith("a/2.zip/x/t.xml")


def test_a_run_with_nothing_in_it_is_missing_from_a_report(wiki, find):
    wiki.write({"n/1/a.log": "", "n/2/a.png": ""})
    assert values(find("n/{run}/{b}.log")) == ["1/a"]
    assert values(find("n/{run}/{b}.log", reports_gaps=True)) == ["1/a", "2!"]
    assert values(find("n/{run}/{b}.log", reports_gaps=True, keep_runs=lambda _: ["2"])) == ["2!"]
    assert values(find("n/{run}/", searches=True)) == ["1", "2!"]
    with pytest.raises(SourceError, match="matches"):
        find("n/{run}/*.xml", reports_gaps=True)


def test_a_damaged_archive_is_missing_from_a_report_and_fails_any_other_block(wiki, find):
    whole = zipped({"t.xml": "1"})
    wiki.write({"1.zip": whole, "2.zip": whole[:-9], "3.zip": "", "4.zip": zipped({"t.txt": ""})})
    assert values(find("{run}.zip/*.xml", reports_gaps=True)) == ["1", "2!", "3!", "4!"]
    with pytest.raises(SourceError, match=r"cannot look into '.*[23]\.zip'"):
        find("{run}.zip/*.xml")


def test_a_passed_limit_is_never_a_gap(wiki, find):
    wiki.write({"1.zip": zipped({"a": ""}), "2.zip": zipped(dict.fromkeys("abc", ""))})
    with pytest.raises(LimitExceeded):
        find("{run}.zip/*", reports_gaps=True, settings=TRUSTED._replace(limits=Limits(archive_members=2)))


def test_fields_and_searches_within_an_archive(wiki, find):
    wiki.write({"all.zip": zipped({"1/x/t.xml": "", "1/x/t.png": "", "2/t.png": "", "in.zip": zipped({"a": ""})})})
    assert values(find("all.zip/{run}/{board}/*.xml")) == ["1/x"]
    found = find("all.zip/{run}/", searches=True)
    assert (values(found), found[0].within) == (["1", "2!"], "x/t.xml")
    with pytest.raises(SourceError, match="within another"):
        find("all.zip/in.zip/{name}")


def test_a_folder_is_searched_at_any_depth(wiki, find):
    names = ["a.log", "m/TEST-A.xml", "m/A.txt", "m/i.png", "node_modules/p/t.xml", ".git/HEAD"]
    wiki.write({f"n/1/x86/{name}": "" for name in names})
    found = find("n/{run}/{board}/", searches=True)
    assert [source.within for source in found] == ["a.log", "m/TEST-A.xml"]
    with pytest.raises(SourceError, match=r"is a folder; .* end the name with /\*"):
        find("n/{run}/")


def test_a_document_knows_its_time(wiki, find):
    wiki.write({"1.log": ""})
    os.utime("1.log", (1e9, 1e9))
    assert opened(find("{run}.log")[0])._replace(path="").modified == 1e9


@pytest.mark.parametrize(
    ("path", "is_worth"),
    [
        *((path, True) for path in ["TEST-A.xml", "B.txt", "x/A.txt", "build.zip", "console", "r.json", "lcov.info"]),
        *((path, False) for path in ["A.txt", "A-output.txt", "surefire-reports/B.txt", "1.dumpstream"]),
        *((path, False) for path in ["a/trace.zip", "A.PNG", "a/.b/c.xml"]),
    ],
)
def test_side_files(path, is_worth):
    assert is_worth_searching(path, {"TEST-A.xml", path}) == is_worth


# On disk


@pytest.mark.parametrize("is_argument", [False, True])
def test_links_on_disk_count_nothing_twice(wiki, is_argument):
    wiki.write({"n/1/a.log": "", "old/0/a.log": ""})
    for link, target in {"n/current": "1", "n/0": "../old/0", "n/1/up": "..", "old/0/back": "../../n"}.items():
        (wiki / link).symlink_to(target)
    assert values(sources("n/{run}/*.log", is_argument)) == ["0", "1"]
    assert [source.within for source in sources("n", is_argument, searches=True)] == ["0/a.log", "1/a.log"]


@pytest.mark.parametrize("is_argument", [False, True])
def test_a_file_with_braces_in_its_name_wins(wiki, is_argument):
    wiki.write({"{run}.log": "7\n", "1.log": "1\n"})
    assert [source.path for source in sources("{run}.log", is_argument)] == ["{run}.log"]
    assert wiki.run(*spec(r"n=\d"), "{run}.log").out == "n=7\n"
    assert wiki.run(stdin=block("{run}.log", r"n=\d", output="%(n)s")).out == "7\n"


def test_a_field_matches_a_page_without_its_ending(wiki):
    wiki.write({"Nightly/12.md": "", "Nightly/13/x.md": ""})
    os.utime("Nightly/12.md", (1e9, 1e9))
    for name in ("Nightly/{run}", r"Nightly/{run:\d+}", "Nightly/{run}.md", "!Nightly/{run}"):
        assert values(sources(name)) == ["12"]
    assert values(sources("Nightly/{run}/x")) == ["13"]
    assert opened(sources("!Nightly/{run}")[0]).modified == 1e9


def test_a_walk_stays_within_the_wiki(wiki):
    wiki.write({"../out/1/a.log": "", ".private/1/a.log": "", "n/1/a.log": ""})
    (wiki / "link").symlink_to("../out")
    (wiki / "n/1/b.log").symlink_to("../../../out/1/a.log")
    names = [
        "../out/{run}/*",
        f"{wiki.path.parent}/out/{{run}}/",
        ".private/{run}/*",
        "link/{run}/*",
        "link/",
        "../out",
    ]
    for name in [*names, "{x}/../../out/1/*", "n/{run}/*.log", "n/"]:
        with pytest.raises(SourceError):
            sources(name, searches=True)


def test_a_search_does_not_pass_over_a_link_that_leads_out(wiki):
    wiki.write({"../out/red.log": "", "n/1/green.log": ""})
    (wiki / "n/1/more").symlink_to("../../../out")
    with pytest.raises(SourceError, match="'n/1/more' is not a folder within the wiki"):
        sources("n/", searches=True)
    assert values(sources("n/{run}/", searches=True, reports_gaps=True)) == ["1", "1!"]


def test_what_is_found_is_screened_and_keeps_its_fields_in_a_worker(wiki):
    secret = block("me:hunter2@http://127.0.0.1/")
    wiki.write({"1/a.txt": secret, "2.zip": zipped({"a.txt": secret})})
    portable, _ = sources("{run}/", searches=True)[0].for_worker()
    assert (portable.fields, portable.within) == ({"run": "1"}, "a.txt")
    for source in (portable, *sources("{run}.zip/*")):
        document = opened(source)
        assert b"***@http" in b"".join(document.screen(document.pieces))


# On the web


def test_only_the_children_of_a_listed_folder_are_taken(wiki, server, new_server):
    other = new_server()
    strays = ["../", "/", "?C=N;O=D", "9/?C=N", "8/x/", "/m/7/", "%2e%2e/", "a%2Fb/", "http://[", f"{other.url}/n/6/"]
    server.routes["/n/?token=t"] = links("1/", "./2/", "/n/3/", f"{server.url}/n/4/#top", "1/", "mailto:a", *strays)
    server.routes["*"] = links("a.log")
    fetching = Fetching(headers=(Header("X-Lab", "1"),))
    found = sources(f"me:pw@{server.url}/n/{{run}}/*.log?token=t", fetching=fetching)
    assert (values(found), other.seen) == (["1", "2", "3", "4"], [])
    assert (found[0].request.url, found[0].path) == (
        f"{server.url}/n/1/a.log?token=t",
        f"{server.url}/n/1/a.log?token=***",
    )
    assert {(seen.headers["X-Lab"], seen.headers["Authorization"]) for seen in server.seen} == {("1", "Basic bWU6cHc=")}


def test_a_listing_that_has_moved(wiki, server, new_server):
    other = new_server()
    server.routes["/n/"] = redirect(f"{other.url}/m/")
    other.routes["/m/"] = links("/m/1.log")
    [source] = sources(f"me:pw@{server.url}/n/{{run}}.log")
    assert (source.request.url, other.seen[0].headers["Authorization"]) == (f"{server.url}/n/1.log", None)


def test_listings_are_fetched_side_by_side(wiki, server):
    together = threading.Barrier(3, timeout=30)
    server.routes = {"/": links("1/", "2/", "3/"), "*": lambda handler: (together.wait(), links("a")(handler))}
    assert values(sources(server.url + "/{run}/a")) == ["1", "2", "3"]


@pytest.mark.parametrize(
    "body", ['<title>Index of /2/</title><a href="a">a</a>', '[{"name": "a", "type": "file"}', "hi"]
)
def test_a_listing_that_is_cut_short_or_is_none(wiki, server, body):
    server.routes = {"/": links("1/", "2/", "3/"), "/1/": links("a"), "/2/": body}
    with pytest.raises(SourceError, match=r"cannot list '.*/2'"):
        sources(server.url + "/{run}/a")
    assert values(sources(server.url + "/{run}/a", reports_gaps=True)) == ["1", "2!", "3!"]


def test_endless_listings_end(wiki, server):
    server.routes["*"] = links("a/", "b/")
    with pytest.raises(LimitExceeded, match="too many folders"):
        sources(server.url + "/{run}/**", settings=TRUSTED._replace(limits=Limits(documents=20)))
    server.routes["*"] = links("a/")
    with pytest.raises(SourceError, match="nest too deeply"):
        sources(server.url + "/{run}/**")


def test_an_author_lists_only_the_hosts_that_are_allowed(wiki, server):
    server.routes["/"] = links("1.log")
    with pytest.raises(SourceError, match="allow"):
        sources(server.url + "/{run}.log", settings=Settings())
    assert server.seen == []
    wiki.write({"allow.toml": f'[network]\nallow = ["{server.host}"]'})
    assert values(sources(server.url + "/{run}.log", settings=load_settings("allow.toml"))) == ["1"]
