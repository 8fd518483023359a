"""Claims with sums and integrals: by a closed form where one is proved, and otherwise by comparison."""
