"""The `graph` agent: a message-passing network over the cards."""
