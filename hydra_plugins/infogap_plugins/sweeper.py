"""Hydra takes a sweeper only from this namespace, and imports it for every Hydra program."""

from hydra.core.config_store import ConfigStore

from infogap.sweep import sweeper


class PackSweeper(sweeper.PackSweeper):
    pass


ConfigStore.instance().store(
    group="hydra/sweeper",
    name="infogap",
    node={"_target_": f"{__name__}.PackSweeper", "overrides": []},
    provider="infogap",
)
