"""pyACL: Ascend's Python interface to ACL, over this runtime."""

from acl import rt

__all__ = ["rt"]
