"""A recipe from the keys that a user would type."""

from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra

from infogap.cli.configs import CONF_DIR
from infogap.sweep.config.grid import Grid
from infogap.training.building import build_recipe


def recipe_of(keys, *shape):
    with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        (variant,) = Grid(GlobalHydra.instance().config_loader()).variants(keys.split())
    config = variant.config | {"early_stopping": variant.config["early_stopping"] is True}
    return build_recipe(config, shape, 10, 5000)
