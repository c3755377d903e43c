"""An author's pattern, made to run over many lines at once. No I/O."""
