"""What Hydra gives a sweeper, and the launcher that it stands for."""

from dataclasses import dataclass
from pathlib import Path

from hydra.core.plugins import Plugins
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, read_write


@dataclass(frozen=True)
class HydraRun:
    config: DictConfig
    context: HydraContext
    task: TaskFunction

    @property
    def is_local(self) -> bool:
        """Hydra's default launcher would run the packs one after another, so it stands for ours."""
        return bool(self.config.hydra.launcher._target_.endswith(".BasicLauncher"))

    def launcher(self, logs: Path) -> Launcher:
        with read_write(self.config.hydra):
            self.config.hydra.sweep.dir = str(logs).replace("${", r"\${")
        return Plugins.instance().instantiate_launcher(
            config=self.config, hydra_context=self.context, task_function=self.task
        )
