"""The files that a contest is asked to write, checked before it starts."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rulewright.contest.contest_file import is_contest_file
from rulewright.contest.results import Comparison
from rulewright.errors import RulewrightError, notify
from rulewright.files import check_writable, write_text


class ContestFiles(NamedTuple):
    """Matplotlib is loaded only if there is something to draw."""

    curves: Path | None
    ranks: Path | None
    report: Path | None

    def check(self, data: Sequence[str], ledger: Path | None) -> None:
        taken = {Path(source).resolve() for source in data}
        for path in filter(None, (ledger, *self)):
            check_writable(path)
            if path.resolve() in taken:
                raise RulewrightError(f"{path} is named twice, and would be lost. Name a new file.")
            taken.add(path.resolve())
        for path in filter(None, (self.curves, self.ranks)):
            from rulewright.views.style import check_picture_path

            check_picture_path(path)
        if self.ranks and len(data) == 1 and not is_contest_file(data[0]):
            raise RulewrightError("--ranks needs two or more data sets. Give more, or use --plot.")

    def write(self, comparison: Comparison) -> None:
        if not any(self):
            return
        from rulewright.views.contest_page import contest_report
        from rulewright.views.contest_plots import plot_error_curves, plot_ranks
        from rulewright.views.style import save_figure

        if self.report:
            write_text(self.report, contest_report(comparison))
        if self.curves:
            save_figure(plot_error_curves(comparison), self.curves)
        if self.ranks and comparison.overall:
            save_figure(plot_ranks(comparison), self.ranks)
        elif self.ranks:
            notify(f"{self.ranks} was not drawn: ranks need two or more data sets.")
