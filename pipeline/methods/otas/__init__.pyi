from .otam import TransportLoss as TransportLoss
from .otas import Otas as Otas
