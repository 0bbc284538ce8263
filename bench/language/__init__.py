"""A language model, against the engines that are made for those."""
