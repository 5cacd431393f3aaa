"""Make and validate a profile."""
