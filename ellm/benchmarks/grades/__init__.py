"""`ellm bench-grades`: how well a model grades events, without training."""
