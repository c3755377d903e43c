"""From lines to records, and the steps and expressions over them. No I/O."""
