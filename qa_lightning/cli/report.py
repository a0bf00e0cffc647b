"""Commands that compare finished work."""

from qa_lightning.cli.options import SweepFolder, say


def report(folder: SweepFolder) -> None:
    """Print a sweep's table, and write report.html with Markdown, CSV and LaTeX tables."""
    from qa_lightning.report.page import write_report
    from qa_lightning.report.summary import print_systems
    from qa_lightning.report.system import load_systems
    from qa_lightning.runs.run import find_runs

    systems = load_systems(find_runs(folder))
    print_systems(systems)
    say(f"Wrote {write_report(folder, systems)}, and table.md, table.csv and table.tex beside it.")


COMMANDS = (report,)
