"""The posterior of the Beta that the groups' rates share."""

from binomia.distributions.hyperposterior import Nodes, hyperposterior

__all__ = ["Nodes", "hyperposterior"]
