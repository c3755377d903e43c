"""One model of test results, read from whatever a CI job leaves behind. The formats are in `formats/`."""
