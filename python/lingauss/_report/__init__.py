"""Reports: one HTML file each, which needs no network."""

from .evaluation import evaluation_report

__all__ = ["evaluation_report"]
