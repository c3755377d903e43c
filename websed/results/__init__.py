"""One model of test results, read from whatever a CI job leaves behind. A format is a file in `formats/`."""
