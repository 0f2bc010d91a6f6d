"""TextWorld-Express: text games such as TextWorld Commonsense, on the real package."""
