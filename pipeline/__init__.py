"""Reproductions of OTAS and CEDO, two methods for medical visual question answering."""
