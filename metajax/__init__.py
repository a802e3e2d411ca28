"""Infer how far a perceiver, human or machine, can trust itself."""

__version__ = "0.2.0"
