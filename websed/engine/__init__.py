"""Runs blocks. Every caller plans one with planning.py, and runs it with execute.py.

From the outside in: page.py runs a page, execute.py a block, stage.py one stage of it, jobs.py opens one document, and
reader.py turns that into records. workers.py and splitting.py change only how long this takes.
"""
