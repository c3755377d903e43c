"""From a stream of bytes to clean lines, and the skip-ahead search over them. No I/O."""
