"""Sum-product autoencoding: embeddings of rows, and circuits conditioned on features."""
