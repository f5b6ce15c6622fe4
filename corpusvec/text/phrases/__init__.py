"""Detects and matches multiword expressions that become one token, such as `new_york`, `covid-19` and 火神山."""
