"""Outer loops: what one position in a family cannot express, found by repeating linear solves."""
