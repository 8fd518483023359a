"""The routes for a filter that is a function of A itself, as Lavrentiev's is."""
