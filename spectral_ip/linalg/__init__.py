"""Algorithms on plain arrays; nothing here knows of spaces or operators."""
