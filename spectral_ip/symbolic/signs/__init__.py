"""The sign of an expression throughout a region. These modules call one another recursively."""
