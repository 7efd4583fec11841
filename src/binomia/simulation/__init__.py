"""What a model implies: runs, sweeps and scenarios."""
