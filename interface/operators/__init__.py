"""Operators. Each is a sum of terms, and each term is one fused kernel."""
