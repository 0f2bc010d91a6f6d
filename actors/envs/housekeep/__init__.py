"""Housekeep (Kant et al., 2022) on its real floor plans and episodes, without habitat."""
