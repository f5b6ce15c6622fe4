"""Converts marked-up text to tokens: markup cleaners, tokenizers, phrase detection and the dependency parser."""
