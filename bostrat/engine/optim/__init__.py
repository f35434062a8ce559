"""Finding allowed points, and the best of them."""
