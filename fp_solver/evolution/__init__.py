"""Time steps, the fixed-point coupling, and the diagnostics of a state."""
