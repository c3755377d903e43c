"""`websed use`: lists the presets and the named blocks that @use can name, or prints one of them."""

from __future__ import annotations

from collections.abc import Iterator

from websed.cli.console import encoded, write
from websed.cli.options import new_parser, settings_of, wiki_at
from websed.engine.planning import Library
from websed.language.pages import BlockText, find_blocks
from websed.language.presets import preset_blocks, preset_names
from websed.language.using import naming_pages
from websed.sources.block_secrets import masked_block
from websed.sources.wiki import Folder

EXAMPLES = """
  websed use
  websed use report > report.md
  websed use Status:failures"""


def main(arguments: list[str]) -> int:
    """Prints the list or the block, and returns the exit status."""
    parser = new_parser("websed use", "Lists what @use can name, or prints one of them.", EXAMPLES)
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help="a preset, a page or PAGE:BLOCK to print (default: list them all)")
    add("--root", default=".", metavar="FOLDER", help="the wiki's folder (default: the current one)")
    options = parser.parse_args(arguments)
    wiki = wiki_at(options.root)
    if options.name:
        with naming_pages():
            blocks, _ = Library(wiki, settings_of(options, trusted=True))(options.name)
        text = _text_of(blocks[0])
        if len(blocks) > 1:  # as a page, which a wiki can take as it is
            text = "\n".join(f"<<<#!WebSed:{block.name}\n{_text_of(block)}>>>\n" for block in blocks)
    else:
        entries = dict(_usable_blocks(wiki))
        width = max(map(len, entries))
        text = "".join(f"{name:{width}}  {_description(block)}".rstrip() + "\n" for name, block in entries.items())
    write([encoded(text)], None)
    return 0


def _text_of(block: BlockText) -> str:
    return masked_block("\n".join(line.text for line in block.lines)).strip() + "\n"


def _usable_blocks(wiki: Folder) -> Iterator[tuple[str, BlockText]]:
    for name in preset_names():
        yield name, preset_blocks(name)[0]
    for page in wiki.pages():
        for block in find_blocks(wiki.text(page)):
            if block.name:
                yield f"{page.removesuffix('.md')}:{block.name}", block


def _description(block: BlockText) -> str:
    """The first comment of its spec."""
    for line in block.lines:
        if line.text.strip() == "---":
            break
        if line.text.lstrip().startswith("#"):
            return masked_block(line.text.lstrip("# \t"))
    return ""
