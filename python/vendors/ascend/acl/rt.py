"""Devices, contexts, streams, events and memory."""

from acl._binding import Address, Int, Out, Size, call

malloc = call("aclrtMalloc", Out(Address), Size, Int)
free = call("aclrtFree", Address)
