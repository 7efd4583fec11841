"""Sampling a posterior, judging the draws, and saving them."""
