"""Local folders and storage URIs: paths, atomic writes, locks and credentials."""
