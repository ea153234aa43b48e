"""The layers and the search that several models share."""
