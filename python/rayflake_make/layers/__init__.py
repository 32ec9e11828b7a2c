"""Each kind of layer: its recipe, and its maker."""
