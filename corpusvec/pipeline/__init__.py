"""The recipe, the pipeline stages and their execution. This is the only part of the library that uses Spark."""
