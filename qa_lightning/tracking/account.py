"""The user's own W&B login and settings, and the helper process that W&B's client starts."""

import os
import threading
from contextlib import suppress
from typing import Any

from qa_lightning.errors import UserError

DEFAULT_PROJECT = "qa_lightning"
_TEARDOWN_SECONDS = 5


def user_settings() -> Any:
    """What `wandb offline`, `wandb init` and the WANDB_ variables have set."""
    import wandb

    return wandb.setup(wandb.Settings(silent=True)).settings


def is_logged_in() -> bool:
    from wandb.sdk.lib.wbauth import read_netrc_auth

    settings = user_settings()
    if settings.api_key or settings.identity_token_file or os.environ.get("WANDB_API_KEY"):
        return True
    return read_netrc_auth(host=settings.base_url) is not None


def require_login() -> None:
    if not is_logged_in():
        raise UserError("This needs a W&B account: run `wandb login` first. `report` needs none.")


def end_helper() -> None:
    """Ends W&B's helper process, alive or not. The next call to W&B starts another."""
    import wandb

    def tear_down() -> None:
        with suppress(Exception, SystemExit):  # it passes on the helper's exit status as its own
            wandb.teardown(exit_code=1)  # for a run that is still open

    # The client's own wait has no limit, and must not hold up a job.
    thread = threading.Thread(target=tear_down, daemon=True)
    thread.start()
    thread.join(_TEARDOWN_SECONDS)


def cause_of(error: BaseException) -> str:
    """W&B's message on one line, without its advice to programmers."""
    message = str(error).partition("Consider increasing")[0]
    return " ".join(message.split()).rstrip(".")[:300] or type(error).__name__
