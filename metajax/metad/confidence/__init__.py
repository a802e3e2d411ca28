"""Measures and process models of confidence."""
