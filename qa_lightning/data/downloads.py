"""SQuAD and GloVe from their publishers, fetched on first use."""

import os
import shutil
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from qa_lightning.errors import UserError
from qa_lightning.storage import atomic, data_dir

_SQUAD = "https://rajpurkar.github.io/SQuAD-explorer/dataset/"
_HUB = "https://huggingface.co/stanfordnlp/glove/resolve/1db2080b2d94def6e5b0386a523102f9d8849e9d/"
_STANFORD = "https://nlp.stanford.edu/data/"

SQUAD_CHECKSUMS = {
    "train": "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955",
    "dev": "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9",
}
SQUAD2_CHECKSUMS = {
    "train": "68dcfbb971bd3e96d5b46c7177b16c1a4e7d4bdef19fb204502738552dede002",
    "dev": "80a5225e94905956a6446d296ca1093975c4d3b3260f1d6c8f68bc2ab77182d8",
}
SQUAD_VERSIONS = {"squad": "1.1", "squad2": "2.0"}
# For each file, its mirrors with their SHA-256. GloVe's two mirrors serve different bytes.
MIRRORS = {
    **{f"{split}-v1.1.json": {_SQUAD: checksum} for split, checksum in SQUAD_CHECKSUMS.items()},
    **{f"{split}-v2.0.json": {_SQUAD: checksum} for split, checksum in SQUAD2_CHECKSUMS.items()},
    "glove.6B.zip": {
        _HUB: "6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837",
        _STANFORD: "617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb",
    },
    "glove.840B.300d.zip": {
        _HUB: "f47355dd5b267bd10f08671e513790690233c76a9ffd73aa915d78f894a8912e",
        _STANFORD: "c06db255e65095393609f19a4cfca20bf3a71e20cc53e892aafa490347e3849f",
    },
}
GLOVE = {
    "glove_6b": ("glove.6B.zip", "glove.6B.{}d.txt", (50, 100, 200, 300)),
    "glove_840b": ("glove.840B.300d.zip", "glove.840B.{}d.txt", (300,)),
}
_TIMEOUTS = (5, 60)  # seconds to connect; seconds of silence


def squad_path(split: str, name: str = "squad") -> Path:
    return data_dir() / "squad" / f"{split}-v{SQUAD_VERSIONS[name]}.json"


def squad_file(split: str, name: str = "squad") -> Path:
    path = squad_path(split, name)
    return _provide(path, lambda: _download(path))


def check_width(name: str, dim: int) -> None:
    if name in GLOVE and dim not in (widths := GLOVE[name][2]):
        raise UserError(
            f"{name} has no vectors of width {dim}: set embeddings.dim to "
            f"{' or '.join(map(str, widths))}, or use embeddings=hub, which has any width."
        )


def glove_file(name: str, dim: int) -> Path:
    check_width(name, dim)
    archive_name, pattern, _ = GLOVE[name]
    path = data_dir() / "glove" / pattern.format(dim)

    def unpack() -> None:
        archive_path = path.with_name(archive_name)
        if not archive_path.exists():
            _download(archive_path, f" (or {path.name} from it)")
        try:
            with (
                zipfile.ZipFile(archive_path) as archive,
                archive.open(path.name) as member,
                atomic(path) as partial,
                partial.open("wb") as file,
            ):
                shutil.copyfileobj(member, file)
        except (zipfile.BadZipFile, KeyError) as error:
            raise UserError(
                f"{archive_path} is damaged ({error}): delete it to download it again."
            ) from None

    return _provide(path, unpack)


def _provide(path: Path, make: Callable[[], None]) -> Path:
    if not path.exists():
        if not os.access(next(filter(Path.exists, path.parents)), os.W_OK):
            raise UserError(
                f"{path} is missing, and its folder is read-only: put the file there, or set "
                "QA_DATA_DIR to a folder that can be written."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(".lock")):
            if not path.exists():
                make()
    return path


def _download(path: Path, alternative: str = "") -> None:
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    failures = []
    for mirror, checksum in MIRRORS[path.name].items():
        url = mirror + path.name
        print(f"Downloading {url}", file=sys.stderr)
        downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 20, timeout=_TIMEOUTS)
        try:
            pooch.retrieve(url, f"sha256:{checksum}", path.name, path.parent, downloader=downloader)
            return
        except requests.HTTPError as error:
            failures.append(f"{url} (status {getattr(error.response, 'status_code', '?')})")
        except requests.RequestException:
            failures.append(f"{url} (no connection, or it broke)")
        except ValueError:
            failures.append(f"{url} (wrong checksum)")
    raise UserError(
        f"Could not download {' or '.join(failures)}: put {path.name}{alternative} in "
        f"{path.parent}, or try `make demo`, which needs no download."
    )
