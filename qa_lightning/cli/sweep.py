"""`sweep`: train many jobs."""

from typing import Annotated

from typer import Argument, Option


def sweep(
    name: Annotated[
        str, Argument(help="table1, main, mpcm, mpcm_overfitting, ablations, demo, or a YAML file.")
    ],
    overrides: Annotated[
        list[str] | None, Argument(help="Such as budget=cpu, seed=0,1,2 or out=DIR.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the jobs and their state.")] = False,
) -> None:
    """Train every job of a sweep, then print its table. Run it again to resume."""
    from qa_lightning import run
    from qa_lightning.config.command_line import sweep_arguments

    run.main([*sweep_arguments(name), f"hydra.sweeper.dry_run={dry_run}", *(overrides or [])])
