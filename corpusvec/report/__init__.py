"""Self-contained HTML reports that work offline."""
