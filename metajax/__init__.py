"""Infer how far a perceiver, human or machine, can trust itself."""

__version__ = "0.1.0"
