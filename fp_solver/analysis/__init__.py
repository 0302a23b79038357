"""Stationary states, the theorems along a run, spectra and log-Sobolev constants."""
