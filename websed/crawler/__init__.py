"""Crawls a web site or a folder, and gives an item for each page or file. Start at walk.py."""
