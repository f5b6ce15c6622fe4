"""The command-line interface. No other part of the package prints."""
