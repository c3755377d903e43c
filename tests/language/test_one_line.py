"""A block on one line that has more than one statement."""

import pytest


@pytest.mark.parametrize("statements", ["@view tests @runs", "@fresh 26h @use report", "@use report @newest 3"])
def test_the_error_says_to_give_each_its_line(wiki, statements):
    wiki.write({"a.log": "1..1\nok 1 a\n"})
    assert "holds one statement" in wiki.run(stdin=f"<<<#!WebSed a.log {statements} >>>", status=2).err
    assert "holds one statement" not in wiki.run(stdin=f"<<<#!WebSed\na.log\n{statements}\n>>>", status=2).err


def test_a_pattern_may_hold_what_looks_like_a_directive(wiki):
    wiki.write({"a.log": "7 @home"})
    assert wiki.run(stdin=r"<<<#!WebSed a.log n=(\d) @home --- %(n)s >>>").out.strip() == "7"
