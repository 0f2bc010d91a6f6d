"""A trained agent in the user's hands: acting, taking orders, and going elsewhere."""
