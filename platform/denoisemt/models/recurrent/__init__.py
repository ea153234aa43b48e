"""The LSTM encoder-decoder of Lample et al. (2018, arXiv 1711.00043)."""
