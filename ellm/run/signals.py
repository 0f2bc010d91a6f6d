"""Names the exception by which a run stops on request."""

from ellm_common.signals import Terminated

__all__ = ["Terminated"]
