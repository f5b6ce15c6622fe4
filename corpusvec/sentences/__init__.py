"""Sentence similarity from word vectors (López-Solaz et al. 2016), and signals that go beyond that paper."""
