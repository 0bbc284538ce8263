"""The checks behind build.sh."""
