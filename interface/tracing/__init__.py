"""From a Python function of one point to a graph of scalar operations."""
