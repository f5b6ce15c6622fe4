"""Numbered releases: refresh, gate, rollback and prune."""
