"""The paper's study: MetaGen and its baselines, scored on simulated visual systems."""
