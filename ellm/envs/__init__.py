"""What the built-in environments add to `ellm`: commands, report sections, presets and studies."""
