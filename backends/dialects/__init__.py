"""The spelling of each kernel language."""
