"""The Wiener process with constant drift between two fixed boundaries."""
