"""Runs that start from draws of a posterior: forecasts, scenarios and replicas of the data."""
