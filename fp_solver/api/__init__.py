"""The public functions, which combine the other parts."""
