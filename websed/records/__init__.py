"""Values, and the batches in which records travel. No I/O."""
