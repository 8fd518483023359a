"""The constants and rates of a filter."""
