"""Reshaping simulated replies until a server accepts them."""
