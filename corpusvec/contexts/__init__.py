"""Context extraction, co-occurrence counting and SPPMI, as functions of in-memory arrays."""
