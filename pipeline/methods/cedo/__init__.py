"""CEDO (Zhu et al. 2025): MHO, GMS and DLR, and the RMLVQA that they build on."""
