"""From the text of a page or block to frozen objects. No I/O."""
