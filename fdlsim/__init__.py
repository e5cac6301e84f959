"""Run Alibaba CloudFlow FDL flows, unchanged, on SimPy in virtual time."""
