"""Particles, held against the density."""
