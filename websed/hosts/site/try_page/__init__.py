"""The parts of the try page: starters, proposed patterns, mends, and what is shown of a log."""
