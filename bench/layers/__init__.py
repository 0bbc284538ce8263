"""`layers`: several hundred single layers, each timed beside the faster peer."""
