"""Downloads of named benchmarks, lexicons and Wikipedia dumps."""
