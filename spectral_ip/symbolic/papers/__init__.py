"""Published statements, each put to the prover."""
