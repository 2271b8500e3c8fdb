"""Sends a widget what its page would send, and reads what it shows."""

import re


def press(widget, action, **more):
    widget._handle_custom_msg({"action": action, **more}, [])
    while widget._view.get("replay", {}).get("solving"):
        widget._search.join()
        widget._handle_custom_msg({"action": "poll"}, [])
    return widget._view["message"]


def labels(widget):
    """Of the buttons that can be pressed."""
    return [button["label"] for button in widget._view["buttons"] if button["enabled"]]


def arrow_words(widget):
    words = re.findall(r'font-size="20" fill="#1c2230"[^>]*>([^<]*)', widget._view["svg"])
    return sorted(words)


def tokens(widget):
    return [str(move) for move in widget.game.history]
