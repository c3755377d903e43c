"""From names to streams of bytes. All reading of documents is here."""
