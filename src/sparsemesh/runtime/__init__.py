"""Runs jobs: the plan, the inline runtime, fault schedules and checkpoints."""
