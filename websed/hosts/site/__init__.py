"""A folder of Markdown pages as HTML: a static site, or a live one."""
