"""The table of agents, and which of them this machine has."""
