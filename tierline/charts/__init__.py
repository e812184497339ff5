"""Charts as inline SVG, for the reports and the console.

Each function returns `Markup` and shares no state. Every text is escaped. Series differ by dash, marker or hatching
as well as by colour. Only presentation attributes are used, so a strict content security policy allows them. A value
that is None or not finite is left out. They are written as strings because a plotting library takes far longer.
"""

from tierline.charts.bars import bar_chart, column_chart, histogram, interval_chart, signed_bar_chart
from tierline.charts.heat import heat_map
from tierline.charts.lines import Point, Series, line_chart, scatter_chart
from tierline.charts.plot import Axis
from tierline.charts.svg import SMALL, WIDE, Size

__all__ = [
    "SMALL",
    "WIDE",
    "Axis",
    "Point",
    "Series",
    "Size",
    "bar_chart",
    "column_chart",
    "heat_map",
    "histogram",
    "interval_chart",
    "line_chart",
    "scatter_chart",
    "signed_bar_chart",
]
