"""Search by meaning: the extra `carrel[semantic]`."""
