"""Trains a reader, or with `-m` a sweep of them: `python -m qa_lightning.run --help`."""

import signal
import sys
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from qa_lightning.config import CONF_DIR
from qa_lightning.config.command_line import (
    allow_hydras_help,
    overrides_first,
    plain_hydra_errors,
    quote_paths,
)
from qa_lightning.errors import exit_on_user_error
from qa_lightning.runs.stopping import Stopped, StopRequests


@hydra.main(config_path=str(CONF_DIR), config_name="config", version_base="1.3")
@exit_on_user_error()  # again, or Hydra would put a line of its own before the sentence
def run_one(config: DictConfig) -> None:
    """A multirun goes to `sweep.launch` instead, through Hydra's sweeper plugin."""
    # Imported late, so that `--help` and `--cfg job` don't wait for torch.
    from qa_lightning.report.summary import print_results
    from qa_lightning.training.distributed import is_helper_process
    from qa_lightning.training.fit import train, try_out
    from qa_lightning.training.prepare import make_job, prepare

    job = make_job(config, HydraConfig.get().overrides.task)
    folder = Path(job.settings.out or Path("runs", job.name)).expanduser()
    stop = StopRequests()
    job = prepare(job, folder)
    if job.settings.trainer.extra.get("fast_dev_run"):
        return try_out(job)
    try:
        train(job, stop)
    except Stopped:
        print("Stopped. The same command resumes the run.", file=sys.stderr)
        raise
    if not is_helper_process():
        print_results([job.run])


def main(arguments: list[str]) -> None:
    # Until a run listens there is nothing to tidy, and OmegaConf garbles a KeyboardInterrupt.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.argv[1:] = overrides_first(quote_paths(arguments))
    allow_hydras_help()
    with exit_on_user_error(), plain_hydra_errors():
        run_one()


if __name__ == "__main__":
    main(sys.argv[1:])
