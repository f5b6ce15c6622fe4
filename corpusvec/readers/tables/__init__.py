"""Table formats, whose metadata says which data files and rows are current."""
