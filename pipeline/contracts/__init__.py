"""What networks, loss terms and update rules receive and return."""

from pipeline.contracts.network import Network, Output, Questions, Shapes
from pipeline.contracts.term import Batch, Targets, Term
from pipeline.contracts.update import Update

__all__ = ["Batch", "Network", "Output", "Questions", "Shapes", "Targets", "Term", "Update"]
