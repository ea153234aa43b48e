"""Folders and storage URIs: finding them, writing to them safely, being their only writer."""
