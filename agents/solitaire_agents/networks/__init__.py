"""The networks, and their inputs."""
