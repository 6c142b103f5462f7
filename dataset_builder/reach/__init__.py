"""Builds CodeReach: groups of renamed functions with their probes, set into contexts of every length."""
