"""`metagen.fit`: from a detector's own output to tables of its rates and of what scenes held."""
