"""The problem: formulas, losses, energy terms, initial laws and domains."""
