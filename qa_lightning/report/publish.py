"""Fills a page's template, and writes a command's files without replacing anyone else's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

from qa_lightning.errors import printable
from qa_lightning.outputs import write_generated

TEMPLATES = Path(__file__).parent / "templates"


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(**values)


def publish(folder: Path, files: Mapping[str, str | bytes]) -> dict[str, Path]:
    """Returns where each file went, and says so of any that had to take another name."""
    contents = {
        name: content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
        for name, content in files.items()
    }
    written = write_generated(folder, contents)
    for name, path in written.items():
        if path.name != name:
            print(printable(f"Kept your own {folder / name}, and wrote {path.name} beside it."))
    return written


def where(page: Path, written: Mapping[str, Path]) -> str:
    *others, last = (path.name for path in written.values() if path != page)
    return f"Wrote {page}, and {', '.join(others)} and {last} beside it."
