"""`ellm captioner`: collects labelled frames, and trains and evaluates captioners on them."""
