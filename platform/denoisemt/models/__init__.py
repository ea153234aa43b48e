"""Models decide how a sentence is written. They do not know where training pairs come from."""
