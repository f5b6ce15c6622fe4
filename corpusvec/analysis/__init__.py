"""Analyses of trained vectors and their corpus: drift, the test for changed use, and concordances."""
