"""Integral operators and convolutions, and the quadrature behind them."""
