"""Reads input files into cleaned documents and counts every record. This package does not use Spark."""
