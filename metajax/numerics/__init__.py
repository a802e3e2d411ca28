"""Random draws, special functions and layout helpers that know no model."""
