"""Rates: comparing them, pooling them and tracking them by group."""
