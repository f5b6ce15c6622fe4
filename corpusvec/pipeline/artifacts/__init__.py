"""Readers and writers for the stored outputs of stages: tokens, pairs, matrices and encodings."""
