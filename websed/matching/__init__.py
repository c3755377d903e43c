"""From lines to records: the state machine. No I/O."""
