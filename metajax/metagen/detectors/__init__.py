"""MetaGen on real output: from detections, or a crowd's labels, to rates and what scenes held."""
