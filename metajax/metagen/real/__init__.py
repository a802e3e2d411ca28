"""World priors and observation models for real detectors. `docs/detector-model.md` states them."""
