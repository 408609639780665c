"""The model: frozen parts, a folder for each kind, and the density that they make together."""
