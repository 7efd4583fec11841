"""Random streams, vector mathematics and exact samplers."""
