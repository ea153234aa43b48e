"""Tasks decide where training pairs come from. Any task can train any model."""
