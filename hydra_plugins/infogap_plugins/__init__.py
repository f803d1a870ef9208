"""Lets Hydra find the sweeper and the local launcher."""
