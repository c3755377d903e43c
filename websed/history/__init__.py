"""The file in which `--keep` stores runs. docs/keeping.md describes its format."""
