"""Takes in a whole site, or a folder."""
