"""The one interface of a player, and a class for each kind. `loading.as_player` picks the class."""
