"""Python client of latentd.

The modules `latentd.sklearn` and `latentd.hmmlearn` convert models, and need the library of the same name.
"""

from latentd._client import Client
from latentd._encoding import Data, JsonObject
from latentd._jobs import FitResult, Job, PromotionWarning
from latentd._monitors import Monitor
from latentd._result import Result
from latentd._transport import LatentdError

__all__ = ["Client", "Data", "FitResult", "Job", "JsonObject", "LatentdError", "Monitor", "PromotionWarning", "Result"]
