"""Exact answers by value iteration, in float64."""
