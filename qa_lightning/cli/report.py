"""Commands that compare finished work."""

from qa_lightning.cli.options import SweepFolder


def report(folder: SweepFolder) -> None:
    """Print a sweep's table, and write report.html with Markdown, CSV and LaTeX tables."""
    from qa_lightning.report.page import report_folder

    report_folder(folder)


COMMANDS = (report,)
