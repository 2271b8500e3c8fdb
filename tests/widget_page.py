"""Sends a widget what its page would send, and reads what it shows."""

import re


def press(widget, action, **more):
    widget._handle_custom_msg({"action": action, **more}, [])
    return widget._view["message"]


def arrow_words(widget):
    labels = re.findall(r'font-size="20" fill="#1c2230"[^>]*>([^<]*)', widget._view["svg"])
    return sorted(labels)


def tokens(widget):
    return [str(move) for move in widget.game.history]
