"""Meshed domains: their cells, which may be curved, and their walls."""
