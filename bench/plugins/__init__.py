"""`plugins`: what a custom operator costs in a whole network."""
