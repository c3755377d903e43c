"""Readers of the formats that the tools of many languages write."""
