"""A throwaway cluster of namespaces on one machine; docs/testing.md describes it."""

from .cluster import Cluster, missing_requirement
from .container import IMAGE_ENVIRONMENT, Container
from .host import Host
from .locations import CACHE, CHECKOUT
from .machine import Machine, Process
from .waiting import wait_until

__all__ = [
    "CACHE",
    "CHECKOUT",
    "IMAGE_ENVIRONMENT",
    "Cluster",
    "Container",
    "Host",
    "Machine",
    "Process",
    "missing_requirement",
    "wait_until",
]
