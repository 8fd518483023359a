"""Suprema and claims: the methods that decide them, built on signs."""
