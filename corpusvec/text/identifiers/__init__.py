"""Removal of personal identifiers: handles, e-mail addresses, chat ids, and phone, card and ID numbers.

`scanner` reads every byte once. It finds the names around an `@` itself, and selects the few windows of text that
`classifier` has to judge. `redactor` combines the two and overwrites the identifiers with spaces.
"""
