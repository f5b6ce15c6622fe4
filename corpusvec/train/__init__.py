"""Training algorithms, which compute word vectors from in-memory arrays or streams of them."""
