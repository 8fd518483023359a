"""Inequalities that no one method proves, reduced step by step to ones that some method does."""
