"""`metagen timeline`: what a detector saw come and go. `docs/timeline-model.md` has the model."""
