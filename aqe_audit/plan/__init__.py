"""What every source yields: plan trees, and the capture of one execution."""

from aqe_audit.plan.capture import Capture, Environment, Outcome, Phase, Site, Stage, Stress
from aqe_audit.plan.node import ADAPTIVE, MAX_DEPTH, MAX_NODES, Metric, Node

__all__ = [
    "ADAPTIVE",
    "MAX_DEPTH",
    "MAX_NODES",
    "Capture",
    "Environment",
    "Metric",
    "Node",
    "Outcome",
    "Phase",
    "Site",
    "Stage",
    "Stress",
]
