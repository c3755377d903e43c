"""A list is never quietly unequal to one value."""

import pytest

import websed

BLOCK = "results=\\w+\nresults.pick=all\nword=\\w+\n---\n%({})s"


def run(wiki, condition):
    wiki.write({"log": "failed passed\n"})
    return websed.compile(BLOCK.format(condition)).run("log")


@pytest.mark.parametrize(
    ("condition", "mend"),
    [
        ('results == "failed"', 'write "failed" in results'),
        ("word != results", "write word not in results"),
        ("results == 3", "write 3 in results"),
        ('word == ("failed", "error")', 'write word in ("failed", "error")'),
        ('results < "passed"', "len(results)"),
        ('results in ("failed", "error")', '"a" in results'),
    ],
)
def test_it_is_an_error_with_its_mend(wiki, condition, mend):
    with pytest.raises(websed.Miss, match="is a list") as caught:
        run(wiki, condition)
    assert (mend in caught.value.mend, caught.value.line is None) == (True, False)


@pytest.mark.parametrize("condition", ['"failed" in results', 'results == ("failed", "passed")'])
def test_a_member_and_another_list_can_be_compared(wiki, condition):
    assert run(wiki, condition).output.strip() == "true"
