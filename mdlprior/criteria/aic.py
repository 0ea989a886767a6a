"""Akaike's criterion. A model's weight is exp(−AIC/2)."""

from mdlprior.criteria.penalised import PenalisedLikelihood


class AIC(PenalisedLikelihood):
    name, title = "aic", "AIC"
    parameter_nats = 1.0
