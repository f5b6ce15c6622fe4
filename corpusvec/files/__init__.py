"""File handling that all packages share: decompression, decoding, delimited tables, outputs and run directories."""
