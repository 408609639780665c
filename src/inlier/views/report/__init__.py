"""Self-contained HTML: the reports on a fit and on groups, the case study, and notebooks' fits."""

from inlier.views.report.pages import case_study_html, groups_html, notebook_html, report_html

__all__ = ["case_study_html", "groups_html", "notebook_html", "report_html"]
