"""Case files, data files and stored results."""
