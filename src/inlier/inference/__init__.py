"""Running the sampler on a model: where it starts, in what coordinates, and what is kept."""
