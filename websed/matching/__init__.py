"""Turns the bytes of a document into records. It opens no file and no connection.

The text passes through decoding.py, chunks.py and edits.py to scanner.py, which runs the statements over it.
prefilter.py and pcre.py are shortcuts, which change the speed and never the result.
"""
