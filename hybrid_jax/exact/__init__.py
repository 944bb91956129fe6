"""Exact answers by policy iteration, in float64."""
