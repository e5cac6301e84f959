from . import decisions as decisions
from .deciders import Decider as Decider
from .deciders import DecisionTask as DecisionTask
from .events import Event as Event
from .polling import ServiceError as ServiceError
from .quotas import Quotas as Quotas
from .service import Service as Service
from .threads import Spawned as Spawned
