"""Beta, Gamma, Discrete and Mixture."""
