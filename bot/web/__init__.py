"""The part that faces the network."""
