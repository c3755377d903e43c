"""Values that are drawn: each has a text, HTML, and where GitHub can show more than the text, a form for Markdown.

Whatever a drawing puts into its HTML, it escapes itself. `escaping/static/` has the style and the script for them.
"""
