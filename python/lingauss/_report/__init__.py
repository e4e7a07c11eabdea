"""Reports: one HTML file each, which needs no network."""

from .evaluation import evaluation_report
from .model import model_report

__all__ = ["evaluation_report", "model_report"]
