"""The whole analysis as one HTML file."""
