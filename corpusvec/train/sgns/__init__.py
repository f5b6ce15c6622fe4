"""Skip-gram and CBOW with negative sampling (Mikolov et al. 2013). The entry point is `training.train_epochs`."""

from corpusvec.train.sgns.settings import SgnsSettings

__all__ = ["SgnsSettings"]
