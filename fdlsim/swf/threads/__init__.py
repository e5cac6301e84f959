"""Blocking code in virtual time."""
