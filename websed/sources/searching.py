"""The former home of `is_worth_searching`, which is in folders.py."""

from websed.sources.folders import is_worth_searching as is_worth_searching
