"""How an operator runs."""
