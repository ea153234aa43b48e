"""Translation from monolingual text alone (Lample et al. 2018, arXiv 1711.00043)."""
