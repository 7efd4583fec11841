"""The exact laws of an SIR, with no simulation noise, and transmission in households."""
