"""Replays recorded workloads through the tables and guard of resched. Run it as scripts/replay."""
