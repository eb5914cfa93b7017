"""The part of the report that covers several studies: the values that the templates read."""

from collections.abc import Sequence

from mlagents_bench.analysis.overall import Overall
from mlagents_bench.report.canvas import BASELINE
from mlagents_bench.report.colours import Colours
from mlagents_bench.report.overall_figures import OverallFigures
from mlagents_bench.report.overall_text import OverallText
from mlagents_bench.report.section import Section
from mlagents_bench.store.ownership import OVERALL_ANCHOR


class OverallSection:
    """Words and draws the mean over studies. `colours` are those of the configurations that they share."""

    anchor = OVERALL_ANCHOR

    def __init__(self, overall: Overall, sections: Sequence[Section], colours: Colours) -> None:
        self.text = OverallText(overall)
        curves = {section.manifest.name: section.small_curves for section in sections}
        pictures = OverallFigures(overall, self.text, colours | {overall.baseline: BASELINE}, curves)
        self.figures = {picture.name: picture for picture in pictures}
