"""The reports that sanitized programs leave."""

# The folder inside hosts and containers, where tools/sanitizer_reports.c sends them.
REPORTS_FOLDER = "/run/sanitizer-reports"


def take_reports(folder):
    """Removes and returns the reports in a folder."""
    reports = []
    for file in sorted(folder.glob("report.*")):
        reports.append(file.read_text(errors="replace"))
        file.unlink()
    return reports
