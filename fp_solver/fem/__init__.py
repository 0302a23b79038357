"""The finite-element spaces, the flux on them, and the choice of resolution."""
