from . import decisions as decisions
from .deciders import Decider as Decider
from .deciders import DecisionTask as DecisionTask
from .local import Service as Service
from .service.events import Event as Event
from .service.polling import ServiceError as ServiceError
from .service.quotas import Quotas as Quotas
from .threads.scheduler import Spawned as Spawned
