"""A reader, an SAE, fitted detectors and thresholds, as one versioned folder."""
