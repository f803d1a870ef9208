"""Lets Hydra find the sweeper."""
