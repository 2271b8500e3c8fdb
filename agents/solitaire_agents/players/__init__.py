"""The one interface of a player, and a class for each kind. `loading.as_player` picks the class."""

from .adapters import Agent as Agent
from .adapters import Planner as Planner
from .base import Act as Act
from .base import BuiltIn as BuiltIn
from .base import BuiltInPolicy as BuiltInPolicy
from .base import Player as Player
from .base import Policy as Policy
from .base import Value as Value
from .base import checksum as checksum
from .base import open_mask as open_mask
from .text import TextPlayer as TextPlayer
