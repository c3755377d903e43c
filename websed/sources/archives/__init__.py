"""The zip and tar formats, from bytes to checked files. Archives are read and never extracted."""
