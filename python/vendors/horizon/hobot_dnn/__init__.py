"""Horizon's `hobot_dnn`, which runs models from Python."""
