"""Reads what quantisation tools have stored, and keeps every value."""
