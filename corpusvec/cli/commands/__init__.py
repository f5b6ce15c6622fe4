"""One module per group of commands, each with a `register(commands)` function that adds them to the parser."""
